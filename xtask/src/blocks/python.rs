//! Blocks on the C and Python bindings, from what `bindings/measure.py` and the examples printed.

use anyhow::{Context, Result};
use gemm_ladder::lab::table::{self, Table, scientific};
use serde::Deserialize;

use crate::checkout::printed;

#[derive(Deserialize)]
struct BindingsRun {
    gpu: String,
    driver: String,
    torch: String,
    steady_side: u32,
    first_side: u32,
    products: Vec<CallTimes>,
    gpt2: TrainingSteps,
}

#[derive(Deserialize)]
struct CallTimes {
    precision: String,
    steady_ms: ByLanguage,
    first_ms: ByLanguage,
}

#[derive(Deserialize)]
struct ByLanguage {
    rust: Option<ProcessTimes>,
    c: ProcessTimes,
    python: ProcessTimes,
}

/// In ascending order, and never empty.
#[derive(Deserialize)]
#[serde(try_from = "Vec<f64>")]
struct ProcessTimes(Vec<f64>);

#[derive(Deserialize)]
struct TrainingSteps {
    stock: TrainingStep,
    split: TrainingStep,
}

#[derive(Deserialize)]
struct TrainingStep {
    step_ms: f64,
    linear_ms: f64,
    /// Of each parameter.
    gradient_errors: Vec<f64>,
}

#[derive(Deserialize)]
struct ExampleRun<Row> {
    gpu: String,
    versions: String,
    #[serde(alias = "budgets", alias = "models")]
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct ConvertedModel {
    name: String,
    converted_share: f64,
    stock_ms: f64,
    converted_ms: f64,
}

#[derive(Deserialize)]
struct BudgetTime {
    side: u32,
    precision: String,
    /// None for the default.
    budget: Option<u64>,
    ms: f64,
}

impl TryFrom<Vec<f64>> for ProcessTimes {
    type Error = &'static str;

    fn try_from(mut values: Vec<f64>) -> Result<Self, Self::Error> {
        values.sort_by(f64::total_cmp);
        if values.is_empty() { Err("a list of times is empty") } else { Ok(Self(values)) }
    }
}

impl ProcessTimes {
    fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    fn longest(&self) -> f64 {
        self.0[self.0.len() - 1]
    }
}

impl CallTimes {
    fn rust_ms(&self) -> Result<f64> {
        Ok(self.steady_ms.rust.as_ref().context("Rust was not timed")?.median())
    }
}

impl BindingsRun {
    /// The most that a parameter's gradient is further from f64 than stock PyTorch's is.
    fn worst_gradient(&self) -> Result<f64> {
        let pairs = self.gpt2.split.gradient_errors.iter().zip(&self.gpt2.stock.gradient_errors);
        pairs.map(|(ours, stock)| ours / stock).reduce(f64::max).context("no gradient was checked")
    }

    fn caption(&self) -> String {
        format!("On {}; driver {}, PyTorch {}.", self.gpu, self.driver, self.torch)
    }
}

impl<Row> ExampleRun<Row> {
    fn caption(&self) -> String {
        format!("On {}; {}.", self.gpu, self.versions)
    }
}

impl ExampleRun<BudgetTime> {
    /// The time, and by what fraction it exceeds the default budget's.
    fn ms_and_loss(&self, precision: &str, budget: Option<u64>) -> Result<(f64, f64)> {
        let ms = |budget| {
            let row =
                self.rows.iter().find(|row| row.precision == precision && row.budget == budget);
            row.map(|row| row.ms).context(format!("{precision} was not timed at each budget"))
        };
        Ok((ms(budget)?, ms(budget)? / ms(None)? - 1.0))
    }
}

pub fn calls() -> Result<String> {
    let run: BindingsRun = printed("bindings.json")?;
    let line = |times: &CallTimes| {
        let (CallTimes { precision, steady_ms, first_ms }, rust) = (times, times.rust_ms()?);
        let steady = [&steady_ms.c, &steady_ms.python]
            .map(ProcessTimes::median)
            .map(|ms| format!("{ms:.1} ms ({:+.1}%)", 100.0 * (ms / rust - 1.0)));
        let first = [&first_ms.c, &first_ms.python].map(|ms| format!("{:.0} ms", ms.longest()));
        Ok([[precision.clone(), format!("{rust:.1} ms")], steady, first].concat())
    };
    let headings = ["precision", ">Rust", ">C", ">Python", ">first from C", ">first from Python"];
    Ok(format!(
        "{}\n\nA steady product of f32 at {}³, and a process's first at {}³. {}",
        table::markdown(&headings, run.products.iter().map(line).collect::<Result<Vec<_>>>()?),
        run.steady_side,
        run.first_side,
        run.caption()
    ))
}

pub fn training() -> Result<String> {
    let run: BindingsRun = printed("bindings.json")?;
    let TrainingSteps { stock, split } = &run.gpt2;
    let time = |ms: f64, of_stock: f64| format!("{ms:.1} ms ({:.2}x)", of_stock / ms);
    let worst = |step: &TrainingStep| step.gradient_errors.iter().copied().fold(0.0, f64::max);
    let table = Table::of([("stock PyTorch, TF32 off", stock), ("`precision=\"split\"`", split)])
        .text("the example's GPT-2 small, in f32", |(label, _)| label)
        .number("linear layers", |(_, step)| time(step.linear_ms, stock.linear_ms))
        .number("whole step", |(_, step)| time(step.step_ms, stock.step_ms))
        .number("worst gradient's error", |(_, step)| scientific(worst(step)));
    Ok(format!(
        "{table}\n\nA training step on 8 x 1024 tokens. No gradient's error is over {:.2} of stock's. {}",
        run.worst_gradient()?,
        run.caption()
    ))
}

pub fn models() -> Result<String> {
    let run: ExampleRun<ConvertedModel> = printed("examples/converted_models.json")?;
    let table = Table::of(&run.rows)
        .text("model of Transformers", |model| &model.name)
        .number("weights reached", |model| format!("{:.0}%", 100.0 * model.converted_share))
        .number("stock", |model| format!("{:.1} ms", model.stock_ms))
        .number("converted", |model| {
            format!("{:.1} ms ({:.2}x)", model.converted_ms, model.stock_ms / model.converted_ms)
        });
    Ok(format!("{table}\n\n{}", run.caption()))
}

pub fn budgets() -> Result<String> {
    let run: ExampleRun<BudgetTime> = printed("examples/budgets.json")?;
    let line = |&BudgetTime { budget, .. }: &BudgetTime| {
        let time = |precision| -> Result<_> {
            let (ms, loss) = run.ms_and_loss(precision, budget)?;
            Ok(budget
                .map_or(format!("{ms:.1} ms"), |_| format!("{ms:.1} ms ({:+.1}%)", 100.0 * loss)))
        };
        let label = budget.map_or("the default".into(), |bytes| format!("{} MiB", bytes >> 20));
        Ok(vec![label, time("ieee")?, time("split")?])
    };
    let lines = run.rows.iter().filter(|row| row.precision == "ieee").map(line);
    let table =
        table::markdown(&["budget", ">`ieee`", ">`split`"], lines.collect::<Result<Vec<_>>>()?);
    let side = run.rows.first().context("no budget was timed")?.side;
    Ok(format!("{table}\n\nA product of f32 at {side}³. {}", run.caption()))
}

/// These guard what the docs say beside the tables.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_bindings_keep_their_promises() {
        let run: BindingsRun = printed("bindings.json").unwrap();
        for times @ CallTimes { precision, steady_ms, first_ms } in &run.products {
            for (language, steady, first) in
                [("C", &steady_ms.c, &first_ms.c), ("Python", &steady_ms.python, &first_ms.python)]
            {
                let over_rust = steady.median() / times.rust_ms().unwrap() - 1.0;
                assert!(
                    over_rust <= 0.02 && first.longest() <= 100.0,
                    "{precision} from {language}"
                );
            }
        }
        assert!(run.gpt2.stock.linear_ms >= 1.8 * run.gpt2.split.linear_ms);
        assert!(run.worst_gradient().unwrap() <= 2.0);
    }

    #[test]
    fn the_published_examples_keep_their_promises() {
        let budgets: ExampleRun<BudgetTime> = printed("examples/budgets.json").unwrap();
        for precision in ["ieee", "split"] {
            assert!(
                budgets.ms_and_loss(precision, Some(1 << 30)).unwrap().1 <= 0.04,
                "{precision}"
            );
        }
        let models: ExampleRun<ConvertedModel> = printed("examples/converted_models.json").unwrap();
        for ConvertedModel { name, stock_ms, converted_ms, .. } in models.rows {
            assert!(stock_ms / converted_ms >= 0.95, "{name}");
        }
    }
}
