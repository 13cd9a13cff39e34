//! Blocks on the C and Python bindings, from what `bindings/measure.py` and the examples printed.

use anyhow::Result;
use gemm_ladder::lab::table::{Table, scientific};
use serde_json::Value;

use super::printed::{finished, items, largest, median, number, text};
use crate::checkout::printed;

/// By what fraction a steady call from this language takes longer than one from Rust.
fn over_rust(product: &Value, language: &str) -> f64 {
    median(&product["steady_ms"][language]) / median(&product["steady_ms"]["rust"]) - 1.0
}

fn first_ms(product: &Value, language: &str) -> f64 {
    largest(items(&product["first_ms"][language]).map(number))
}

pub fn calls() -> Result<String> {
    let run = printed("bindings.json")?;
    let steady = |product: &Value, language| {
        let ms = median(&product["steady_ms"][language]);
        format!("{ms:.1} ms ({:+.1}%)", 100.0 * over_rust(product, language))
    };
    let table = Table::of(items(&run["products"]))
        .text("precision", |product| text(&product["precision"]))
        .number("Rust", |product| format!("{:.1} ms", median(&product["steady_ms"]["rust"])))
        .number("C", |product| steady(product, "c"))
        .number("Python", |product| steady(product, "python"))
        .number("first from C", |product| format!("{:.0} ms", first_ms(product, "c")))
        .number("first from Python", |product| format!("{:.0} ms", first_ms(product, "python")));
    let [steady, first] = ["steady_side", "first_side"].map(|name| number(&run[name]));
    let sides =
        format!("A steady product of f32 at {steady}³, and a process's first at {first}³. ");
    finished(table, &sides, &run)
}

/// The most that a parameter's gradient is further from f64 than stock PyTorch's is.
fn worst_gradient(run: &Value) -> f64 {
    let errors = |name| items(&run["gpt2"][name]["gradient_errors"]).map(number);
    largest(errors("split").zip(errors("stock")).map(|(ours, stock)| ours / stock))
}

/// With how many times faster that is.
fn beside(ms: &Value, stock_ms: &Value) -> String {
    format!("{:.1} ms ({:.2}x)", number(ms), number(stock_ms) / number(ms))
}

pub fn training() -> Result<String> {
    let run = printed("bindings.json")?;
    let (stock, split) = (&run["gpt2"]["stock"], &run["gpt2"]["split"]);
    let worst = |step: &Value| largest(items(&step["gradient_errors"]).map(number));
    let table = Table::of([("stock PyTorch, TF32 off", stock), ("`precision=\"split\"`", split)])
        .text("the example's GPT-2 small, in f32", |(label, _)| label)
        .number("linear layers", |(_, step)| beside(&step["linear_ms"], &stock["linear_ms"]))
        .number("whole step", |(_, step)| beside(&step["step_ms"], &stock["step_ms"]))
        .number("worst gradient's error", |(_, step)| scientific(worst(step)));
    let errors = format!("No gradient's error is over {:.2} of stock's.", worst_gradient(&run));
    finished(table, &format!("A training step on 8 x 1024 tokens. {errors} "), &run)
}

pub fn models() -> Result<String> {
    let run = printed("examples/converted_models.json")?;
    let table = Table::of(items(&run["models"]))
        .text("model of Transformers", |model| text(&model["name"]))
        .number("weights reached", |of| format!("{:.0}%", 100.0 * number(&of["converted_share"])))
        .number("stock", |model| format!("{:.1} ms", number(&model["stock_ms"])))
        .number("converted", |model| beside(&model["converted_ms"], &model["stock_ms"]));
    finished(table, "", &run)
}

/// None is the default budget.
fn budget_ms(run: &Value, precision: &str, budget: Option<u64>) -> f64 {
    let is_it = |row: &&Value| row["precision"] == precision && row["budget"].as_u64() == budget;
    items(&run["budgets"]).find(is_it).map_or(f64::NAN, |row| number(&row["ms"]))
}

pub fn budgets() -> Result<String> {
    let run = printed("examples/budgets.json")?;
    let time = |precision, budget: Option<u64>| {
        let [ms, usual] = [budget, None].map(|budget| budget_ms(&run, precision, budget));
        let loss = budget.map(|_| format!(" ({:+.1}%)", 100.0 * (ms / usual - 1.0)));
        format!("{ms:.1} ms{}", loss.unwrap_or_default())
    };
    let rows = items(&run["budgets"]).filter(|row| row["precision"] == "ieee");
    let table = Table::of(rows.map(|row| row["budget"].as_u64()))
        .text("budget", |of| of.map_or("the default".into(), |all| format!("{} MiB", all >> 20)))
        .number("`ieee`", |budget| time("ieee", budget))
        .number("`split`", |budget| time("split", budget));
    finished(table, &format!("A product of f32 at {}³. ", number(&run["budgets"][0]["side"])), &run)
}

pub fn paths() -> Result<String> {
    let run = printed("examples/guard_paths.json")?;
    let on_path = |kind: &Value, path: &str| {
        let [products, operations] = ["share_of_products", "share_of_operations"]
            .map(|shares| 100.0 * number(&kind[shares][path]));
        format!("{products:.0}% ({operations:.0}%)")
    };
    let table = Table::of(items(&run["kinds"]))
        .text("kind", |kind| text(&kind["kind"]))
        .number("products", |kind| number(&kind["products"]).to_string())
        .number("`fp16 parts`", |kind| on_path(kind, "fp16 parts"))
        .number("`wide fp16 parts`", |kind| on_path(kind, "wide fp16 parts"))
        .number("`tf32 parts`", |kind| on_path(kind, "tf32 parts"))
        .number("`plain f32`", |kind| on_path(kind, "plain f32"))
        .number("patches", |kind| format!("{:.2}%", 100.0 * number(&kind["share_of_patches"])))
        .number("worst error", |kind| scientific(number(&kind["worst_error"])));
    let (model, tokens) = (text(&run["model"]), number(&run["tokens"]));
    let sentences = format!(
        "Every product of `{model}` on {tokens} tokens, forwards and backwards. A path has its share \
         of the products, and in brackets of their operations. Patches are the share of all that \
         was left to plain f32, and an error is a share of |A|·|B|. "
    );
    finished(table, &sentences, &run)
}

/// These guard what the docs say beside the tables.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_bindings_keep_their_promises() {
        let run = printed("bindings.json").unwrap();
        for product in [&run["products"][0], &run["products"][1]] {
            for language in ["c", "python"] {
                let (over, first) = (over_rust(product, language), first_ms(product, language));
                assert!(over <= 0.02 && first <= 100.0, "{} from {language}", product["precision"]);
            }
        }
        let linear_ms = |name| number(&run["gpt2"][name]["linear_ms"]);
        assert!(linear_ms("stock") >= 1.8 * linear_ms("split"));
        assert!(worst_gradient(&run) <= 2.0);
    }

    #[test]
    fn the_published_examples_keep_their_promises() {
        let run = printed("examples/budgets.json").unwrap();
        for precision in ["ieee", "split"] {
            let [ms, usual] = [Some(1 << 30), None].map(|bytes| budget_ms(&run, precision, bytes));
            assert!(ms <= 1.04 * usual, "{precision}");
        }
        let run = printed("examples/converted_models.json").unwrap();
        for model in run["models"].as_array().unwrap() {
            assert!(number(&model["stock_ms"]) >= 0.95 * number(&model["converted_ms"]), "{model}");
        }
    }

    #[test]
    fn the_published_products_of_a_real_model_are_within_the_promise() {
        let run = printed("examples/guard_paths.json").unwrap();
        assert!(largest(items(&run["products"]).map(|product| number(&product["error"]))) <= 2e-6);
        assert!(paths().unwrap().contains("| weight gradient |"));
    }

    #[test]
    fn a_missing_figure_is_an_error() {
        let run = serde_json::json!({"gpu": "a card", "versions": "some"});
        assert_eq!(finished(1, "", &run).unwrap(), "1\n\nOn a card; some.");
        assert!(finished(median(&run["steady_ms"]), "", &run).is_err());
    }
}
