//! `ladder try`, as a reader uses it: in a folder of their own, with nothing but the program.

mod exercises;
mod files;
mod plain;
mod standalone;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::Test;
use crate::support::{CommandOutput, assert_says, ladder, ladder_in, program};

const MOODS: &str = include_str!("moods.cu");
const TEXTBOOK: &str = include_str!("textbook.cu");
const FUSED: &str = include_str!("../../../examples/fused_gelu.cu");

pub fn tests() -> Vec<Test> {
    let mut tests = runs::tests();
    tests.extend(
        [files::tests(), plain::tests(), standalone::tests(), exercises::tests()]
            .into_iter()
            .flatten(),
    );
    tests
}

/// A folder with `my.cu`.
struct WorkFolder(TempDir);

impl WorkFolder {
    fn with(text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("my.cu"), text).unwrap();
        folder
    }

    fn copy_of(rung: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let told = ladder_in(folder.0.path(), &format!("try --from {rung} my.cu")).succeeded();
        assert_says(&told, &["ladder try my.cu"]);
        folder
    }

    fn text(&self) -> String {
        fs::read_to_string(self.0.path().join("my.cu")).unwrap()
    }

    #[track_caller]
    fn edit(&self, old: &str, new: &str) -> &Self {
        assert_says(&self.text(), &[old]);
        fs::write(self.0.path().join("my.cu"), self.text().replacen(old, new, 1)).unwrap();
        self
    }

    /// Such as `my.cu:12`.
    fn place_of(&self, text: &str) -> String {
        format!("my.cu:{}", 1 + self.text().lines().position(|line| line.contains(text)).unwrap())
    }

    fn run(&self, options: &str) -> CommandOutput {
        ladder_in(self.0.path(), &format!("try my.cu {options}"))
    }

    fn emulate(&self, options: &str) -> CommandOutput {
        self.run(&format!("--device emulator {options}"))
    }
}

/// One field of each variant, from what `--json` printed.
fn column(run: &CommandOutput, field: &str) -> Vec<Value> {
    let printed: Value =
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
    printed["variants"].as_array().unwrap().iter().map(|variant| variant[field].clone()).collect()
}

mod runs {
    use super::*;

    crate::tests! {
        Nothing => [
            a_copy_is_changed_broken_and_mended,
            a_copy_of_a_hopper_rung_runs_on_hopper_alone,
            a_t4_takes_the_rungs_below_cp_async,
            a_copy_of_each_half_rung_runs,
            a_half_kernel_may_fuse_a_function,
            a_half_kernel_gets_only_what_it_declares,
            a_sweep_outlives_its_crashes_on_the_emulator,
            declared_limits_are_respected_and_each_is_needed,
            the_emulator_knows_a_textbook_s_habits,
            a_fused_function_is_checked,
            a_hung_kernel_does_not_outlive_the_command,
            the_emulator_s_slowness_is_no_hang,
        ],
        Gpu => [
            a_sweep_outlives_its_crashes_on_a_gpu,
            a_copy_is_ranked_between_its_neighbours,
            a_half_copy_is_ranked_on_its_own_ladder,
            limits_and_a_fused_function_hold_on_a_gpu,
        ],
    }

    fn a_copy_is_changed_broken_and_mended() {
        let folder = WorkFolder::copy_of("vectorized");
        folder.edit("BM = 128", "BM = 64").edit("// ONLY_LAYOUTS(NN, NT)", "ONLY_LAYOUTS(NN, NT)");
        folder.edit("__syncthreads();", "// Gone.");
        let broken = folder.emulate("");
        broken.failed(1, &["did not pass"]);
        assert_says(&broken.stdout, &["FAILED", "no barrier in between", "from my.cu:"]);

        let again = broken.stdout.split_once("To reproduce: ladder ").unwrap().1;
        let again = ladder_in(folder.0.path(), again.lines().next().unwrap());
        assert_says(&again.stdout, &["FAILED 1 of 1", "no barrier in between"]);

        let mended = folder.edit("// Gone.", "__syncthreads();").emulate("--json").json();
        let variant = &mended["variants"][0];
        assert_eq!(
            (&variant["outcome"], &variant["geometry"]["tile_m"]),
            (&"passed".into(), &64.into())
        );
        assert!(variant["passed"].as_u64().unwrap() > 200 && mended["results"].is_null());
    }

    fn a_copy_of_a_hopper_rung_runs_on_hopper_alone() {
        let folder = WorkFolder::copy_of("stream-k");
        // Four tiles on three SMs, so that sums are handed on.
        let run = folder.emulate("-D STAGES=3,5 --case 512x256x100,NT --json");
        assert_eq!(column(&run, "outcome"), ["passed", "skipped"]);
        assert_says(column(&run, "detail")[1].as_str().unwrap(), &["bytes of shared memory"]);
        assert_eq!(run.status, 0);

        let run = folder.run("--device emulator:sm_80");
        assert_says(&run.stdout, &["needs a Hopper card"]);
        assert_eq!(run.status, 2);
    }

    fn a_t4_takes_the_rungs_below_cp_async() {
        let on_t4 =
            |rung| WorkFolder::copy_of(rung).run("--device emulator:sm_75 --case 35x79x19,NT");
        assert_says(&on_t4("large-tile").succeeded(), &["(sm_75)", "passed 1 case"]);
        assert_says(&on_t4("cp-async").stdout, &["'cp.async' requires .target sm_80"]);

        let reports =
            ladder("check --device emulator:sm_75 --case 9,beta=2 --case 9,alpha=0,beta=2 --json")
                .json();
        let passed = reports.as_array().unwrap().iter().filter(|report| report["passed"] == 2);
        let below =
            gemm_ladder::rungs().map(|rung| rung.name()).take_while(|&name| name != "cp-async");
        assert!(passed.map(|report| report["kernel"].as_str().unwrap()).eq(below));
    }

    /// Several tiles to a block, so that it must be launched as the rung is.
    fn a_copy_of_each_half_rung_runs() {
        for rung in gemm_ladder::rungs().filter(|rung| rung.takes::<half::f16>()) {
            let folder = WorkFolder::copy_of(rung.name());
            folder.edit("// ONLY_LAYOUTS(NN, NT)", "ONLY_LAYOUTS(NT)");
            let cases = "--case 400x264x70,NT,dtype=f16 --case 9,NT,dtype=bf16,out=f32";
            assert_says(&folder.emulate(cases).succeeded(), &["passed 2 cases"]);
        }
    }

    fn a_half_kernel_gets_only_what_it_declares() {
        let folder = WorkFolder::copy_of("mma");
        folder.edit("// ONLY_LAYOUTS(NN, NT)", "ONLY_LAYOUTS(NN)");
        let vectors = "--case 9x7x1,dtype=f16 --case 9x1x7,dtype=f16";
        assert_says(&folder.emulate(vectors).succeeded(), &["passed 2 cases"]);
        folder.edit("// ONLY_DENSE()", "ONLY_DENSE() ONLY_MULTIPLES_OF(1, 12, 16)");
        assert_says(&folder.emulate(vectors).stdout, &["only multiples of 8x24x16"]);
        folder.emulate("--dtype f32").failed(2, &["my.cu takes f16 or bf16, not f32"]);
    }

    fn a_half_kernel_may_fuse_a_function() {
        let folder = WorkFolder::copy_of("mma");
        let declared =
            "ONLY_LAYOUTS(NT)\nDEVICE float relu(float x) { return fmaxf(x, 0); }\nFUSES(relu)";
        folder.edit("// ONLY_LAYOUTS(NN, NT)", declared);
        let case = "--case 35x79x19,NT,dtype=bf16";
        assert_says(&folder.emulate(case).stdout, &["FAILED 1 of 1"]);
        let fused = "for (auto& row : sums[i]) for (float& x : row) x = fmaxf(x, 0); c.store(";
        assert_says(&folder.edit("c.store(", fused).emulate(case).succeeded(), &["passed 1 case"]);
    }

    fn a_half_copy_is_ranked_on_its_own_ladder() {
        let printed = WorkFolder::copy_of("mma").run("--shape 512 --out .").succeeded();
        assert_says(&printed, &["512x512x512 NN bf16", "| my.cu ", "| mma ", "| cublas "]);
    }

    /// Runs a sweep with every kind of failure, and returns what it says of each variant.
    fn sweep(options: &str, more: &str) -> (CommandOutput, Vec<String>) {
        let moods = format!("RIGHT,REFUSED,WRONG,STRAY,SPIN,TRAP,WIDE,GREEDY,LAST{more}");
        let run =
            WorkFolder::with(MOODS).run(&format!("{options} -D MOOD={moods} --timeout 3 --json"));
        run.failed(1, &["variants did not pass"]);
        assert_eq!(
            column(&run, "outcome")[..9],
            [
                "passed", "skipped", "failed", "failed", "hung", "failed", "skipped", "skipped",
                "passed"
            ]
        );
        let detail = |detail: Value| detail.as_str().unwrap_or_default().to_owned();
        let details: Vec<_> = column(&run, "detail").into_iter().map(detail).collect();
        assert_eq!(details[1], "this mood is not allowed");
        assert_says(&details[2], &["wrong", "ladder try my.cu -D MOOD=WRONG --case "]);
        assert_says(&details[4], &["did not return within 3.0 s", "=SPIN --case ", "--timeout 3"]);
        assert_says(&details[6], &["threads is 2048"]);
        assert_says(&details[7], &["1048576 bytes of shared memory"]);
        (run, details)
    }

    fn a_sweep_outlives_its_crashes_on_the_emulator() {
        let (_, details) = sweep("--device emulator --case 9x33x5", "");
        assert_says(&details[3], &["reads 4 bytes", &WorkFolder::with(MOODS).place_of("== STRAY")]);
        assert_says(&details[5], &["crashed", "-D MOOD=TRAP --case 9x33x5"]);
    }

    fn a_sweep_outlives_its_crashes_on_a_gpu() {
        let (run, details) = sweep("--shape 1000 --out .", ",LARGE_ONLY");
        assert_says(&details[3], &["illegal", "-D MOOD=STRAY --case "]);
        assert_says(&details[5], &["CUDA error"]);
        assert_says(&details[9], &["did not return", "--case 1000x1000x1000"]);
        let printed: Value = serde_json::from_str(&run.stdout).unwrap();
        let timed = printed["results"]["rows"].as_array().unwrap().iter().map(|row| &row["kernel"]);
        let of_file: Vec<_> =
            timed.filter(|name| name.as_str().unwrap().starts_with("my.cu")).collect();
        assert_eq!(of_file, ["my.cu MOOD=RIGHT", "my.cu MOOD=LAST"]);
    }

    fn a_copy_is_ranked_between_its_neighbours() {
        let folder = WorkFolder::copy_of("tile-1d");
        let printed = folder.run("-D TM=8 --shape 2048 --out .").succeeded();
        let ranking = printed.split_once("| rank |").unwrap().1;
        let place = |name| ranking.find(name).unwrap_or_else(|| panic!("no {name} in {printed}"));
        assert!(place("| cublas ") < place("| my.cu TM=8 "));
        assert!(place("| my.cu TM=8 ") < place("| smem-blocking "));
        assert!(!ranking.contains("naive") && folder.0.path().join("try.json").is_file());
    }

    fn declared_limits_are_respected_and_each_is_needed() {
        let run = WorkFolder::with(TEXTBOOK).emulate("--json");
        assert_eq!(column(&run, "outcome"), ["passed"]);
        assert!(column(&run, "passed")[0].as_u64().unwrap() > 100);
        for (limit, case, why) in [
            ("ONLY_MULTIPLES_OF(4, TN, TN)", "4x32x33", "only multiples of 4x32x32"),
            ("ONLY_LAYOUTS(NN)", "4x32x32,NT", "does not take layout NT"),
            ("ONLY_DENSE()", "4x32x32,pad=4:0:0", "only dense"),
        ] {
            let (folder, case) = (WorkFolder::with(TEXTBOOK), format!("--case {case}"));
            let refused = folder.emulate(&case);
            assert_says(&refused.stdout, &["skipped", why]);
            assert_eq!([refused.status, folder.edit(limit, "").emulate(&case).status], [2, 1]);
        }
    }

    fn the_emulator_knows_a_textbook_s_habits() {
        let folder = WorkFolder::with(&format!("#include <cuda_runtime.h>\n{TEXTBOOK}"));
        let racy = folder.edit("__syncwarp();", "").emulate("--case 4x32x32");
        assert_says(&racy.stdout, &["no barrier in between", "from my.cu:"]);
        let forgetful = folder.edit("sizeof(Shared)", "0").emulate("--case 4x32x32");
        assert_says(&forgetful.stdout, &["its shared_bytes is 0"]);
        folder.edit("Shared& shared = shared_memory<Shared>();", "__shared__ Shared shared;");
        folder.edit("a.data[row * k + k0 + lane];", "a.data[row * k + k0 + lane]; __syncwarp();");
        assert_says(&folder.emulate("--case 4x32x32").succeeded(), &["passed 1 case", " 4.5 KiB "]);
    }

    fn a_fused_function_is_checked() {
        let small = || WorkFolder::with(&format!("{FUSED}ONLY_LAYOUTS(NT)\n"));
        let cases = "--case 130x300x70,NT,beta=2 --case 35x79x19,NT,data=integers";
        assert_says(&small().emulate(cases).succeeded(), &["passed 2 cases"]);
        for (old, new) in [("result = gelu(", "result = 1.0001f * gelu("), ("FUSES(gelu)", "")] {
            assert_says(&small().edit(old, new).emulate(cases).stdout, &["FAILED 2 of 2"]);
        }
    }

    fn limits_and_a_fused_function_hold_on_a_gpu() {
        let fused = WorkFolder::with(FUSED).run("--shape 512 --rung cp-async --out .").succeeded();
        assert_says(&fused, &["| cp-async ", "do not apply the fused function"]);
        let folder = WorkFolder::with(TEXTBOOK);
        folder.edit("OF(4,", "OF(12,");
        assert_says(&folder.run("--out .").succeeded(), &["4104x4096x4096 NN"]);
    }

    fn the_emulator_s_slowness_is_no_hang() {
        let run = WorkFolder::with(MOODS).emulate("-D MOOD=RIGHT --case 400 --timeout 0.1");
        assert_says(&run.succeeded(), &["passed 1 case"]);
    }

    /// The worker holds the command's standard error, which ends only when both are gone.
    fn a_hung_kernel_does_not_outlive_the_command() {
        let folder = WorkFolder::with(MOODS);
        let mut command = Command::new(program());
        command.args("try my.cu -D MOOD=SPIN --device emulator --case 1".split(' '));
        let mut running = command.current_dir(&folder.0).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(running.stderr.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "spinning"));
        running.kill().unwrap();
        running.wait().unwrap();
        assert_eq!(lines.count(), 0);
    }
}
