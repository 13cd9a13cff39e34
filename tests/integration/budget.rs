//! Products under a workspace budget, and with less room than their best plan wants.

use gemm_ladder::lab::check::Scope;
use gemm_ladder::lab::device::{DeviceId, Kernel, LabDevice, Setup};
use gemm_ladder::{Ladder, MatMut, MatRef, Precision, Workspace};

use crate::harness::Hopper;
use crate::library::download;
use crate::suite::assert_passes;
use crate::support::{Rig, ladder, trial};

crate::tests! {
    Nothing => [explain_tells_of_the_panels],
    Gpu => [the_planners_choice_is_right_under_any_budget, level2_needs_no_workspace],
    Hopper => [a_rung_gives_the_same_bits_in_panels, a_rung_splits_a_long_k],
    Request => [a_short_workspace_serves_as_the_budget, a_call_does_with_the_memory_that_is_free],
}

/// On the same stream, so that it takes the same buffers.
pub fn under(budget: u64, device: &LabDevice) -> LabDevice {
    let mut limited = device.clone();
    limited.setup.budget = Some(budget);
    limited
}

fn explain_tells_of_the_panels() {
    let line = "explain --device emulator --shape 16384 --precision split";
    assert!(!ladder(line).succeeded().contains("panels"));
    assert!(
        ladder(&format!("{line} --workspace-budget 1GiB"))
            .succeeded()
            .contains("for a workspace budget of 1024.0 MiB")
    );
    let told = ladder(&format!("{line} --workspace-budget 0 --json")).json();
    assert_eq!([&told["workspace_bytes"], &told["panels"]], [0, 1]);
    ladder(&format!("{line} --workspace-budget much")).failed(2, &["--workspace-budget"]);
}

/// The checker gives each call just the workspace that it asks for, between guard zones.
fn the_planners_choice_is_right_under_any_budget(device: &LabDevice) {
    let (cases, budgets) = match device.is_emulator() {
        true => (
            [
                "300x270x130,NT",
                "270x301x67,dtype=bf16,pad=1:1:0",
                "20x40x16500,TN",
                "9x7x16500,dtype=f16,batch=3",
                "40x1x5000,TN,batch=5",
                "5x6x3000,dtype=f64",
            ],
            [0, 3000, 60_000],
        ),
        false => (
            [
                "3000x2700x1300,NT",
                "2700x3001x1067,dtype=bf16,pad=1:1:0",
                "600x700x40000,TN",
                "90x70x40000,dtype=f16,batch=30",
                "400x1x5000,TN,batch=50",
                "50x60x30000,dtype=f64",
            ],
            [0, 1 << 20, 12 << 20],
        ),
    };
    for case in cases {
        let trial = &mut trial(device, &format!("{case},alpha=-2,beta=0.5"));
        for budget in budgets {
            let rig = Rig::new(&under(budget, device), Kernel::AUTO);
            assert!(trial.workspace_bytes(&rig.engine).unwrap() as u64 <= budget, "{case}");
            let bits = rig.checked(trial);
            assert!(device.is_emulator() || bits == rig.checked(trial), "{case}");
        }
    }
}

fn level2_needs_no_workspace(device: &LabDevice) {
    let cases = [
        "40x1x5000,TN,op=gemv-n",
        "2x1x70000,op=gemv-n",
        "300x1x300,op=symv-l",
        "300x1x300,op=hemv-u,dtype=c64",
    ];
    for case in cases {
        let engines =
            [device, &under(0, device)].map(|device| device.engine(Kernel::AUTO).unwrap());
        let [wanted, taken] =
            engines.map(|engine| trial(device, case).workspace_bytes(&engine).unwrap());
        assert!(wanted > 0 && taken == 0, "{case}");
    }
    let cases = cases.map(|case| case.parse().unwrap()).into();
    assert_passes(&under(0, device), &[Kernel::AUTO], &Scope::Only(cases), 4);
}

/// On integers, where the order of a sum depends on where its tile lies.
fn a_rung_gives_the_same_bits_in_panels(Hopper(ref device): Hopper) {
    for (rung, case, budget) in [
        ("tma-persistent", "600x520x40,NT", 70_000),
        ("stream-k", "300x600x40,NT,batch=2,pad=1:0:0", 70_000),
        ("tf32", "600x520x40,TN,data=integers", 140_000),
        ("split-tf32", "600x300x40,TT,data=integers", 210_000),
        ("split-fp16", "600x300x40,data=integers", 140_000),
        ("wgmma-cluster", "600x520x41,NT,dtype=f16,data=integers", 80_000),
    ] {
        let trial = &mut trial(device, &format!("{case},beta=2"));
        let rigs =
            [device, &under(budget, device)].map(|device| Rig::new(device, rung.parse().unwrap()));
        let [wanted, taken] =
            rigs.each_ref().map(|rig| trial.workspace_bytes(&rig.engine).unwrap() as u64);
        assert!(taken <= budget && budget < wanted, "{rung}");
        assert!(rigs[0].checked(trial) == rigs[1].checked(trial), "{rung}");
    }
}

/// On one SM a rung's tile suits so small a product, and the planner must cut its k.
fn a_rung_splits_a_long_k(Hopper(ref device): Hopper) {
    let open = |choice: DeviceId| LabDevice::open(Setup { sms: Some(1), ..choice.into() }).unwrap();
    let device = &open(device.setup.choice);
    for (precision, case, rung) in [
        (Precision::Ieee, "128x255x16500,TN,pad=0:1:0", "stream-k"),
        (Precision::Tf32, "120x250x16500,TN", "tf32"),
    ] {
        let trial = &mut trial(device, &format!("{case},alpha=-2,beta=0.5"));
        Rig::new(device, Kernel::Auto(precision)).checked(trial);
        assert_eq!(trial.route().unwrap().rung.name(), rung);
    }
}

/// Each row of A is its number, and B is all ones.
fn multiply(ladder: &Ladder, room: Option<usize>, while_full: bool) -> Vec<f32> {
    let (stream, [m, n, k]) = (ladder.stream(), [16384, 4096, 4096]);
    let a: Vec<f32> = (0..m * k).map(|i| (i / k % 1000) as f32).collect();
    let [a, b, mut c] = [a, vec![1.; k * n], vec![f32::NAN; m * n]]
        .map(|values| stream.clone_htod(&values).unwrap());
    let (a, b) = (MatRef::row_major(&a, m, k).unwrap(), MatRef::row_major(&b, k, n).unwrap());
    let out = MatMut::row_major(&mut c, m, n).unwrap();
    let mut room = room.map(|bytes| stream.alloc_zeros::<u8>(bytes).unwrap());

    let spare = stream.alloc_zeros::<u8>(100 << 20).unwrap();
    let fill = |bytes| {
        std::iter::from_fn(move || stream.alloc_zeros::<u8>(bytes).ok().filter(|_| while_full))
    };
    let _ballast: Vec<_> = fill(256 << 20).chain(fill(8 << 20)).collect();
    drop(spare);
    stream.synchronize().unwrap();
    match &mut room {
        Some(room) => ladder.gemm_with(1., a, b, 0., out, Workspace::new(room)),
        None => ladder.gemm(1., a, b, 0., out),
    }
    .unwrap();
    download(&c)
        .chunks(n)
        .map(|row| if row.iter().all(|&x| x == row[0]) { row[0] / k as f32 } else { f32::NAN })
        .collect()
}

fn numbers() -> Vec<f32> {
    (0..16384).map(|row| (row % 1000) as f32).collect()
}

fn a_short_workspace_serves_as_the_budget() {
    for (precision, bytes) in
        [(Precision::Ieee, 1), (Precision::Ieee, 4 << 20), (Precision::Split, 100 << 20)]
    {
        let ladder = Ladder::open(0).unwrap().precision(precision).unwrap();
        assert!(multiply(&ladder, Some(bytes), false) == numbers(), "{precision}, {bytes}");
    }
}

/// The best plans want 256 and 640 MiB, and about 100 are free.
fn a_call_does_with_the_memory_that_is_free() {
    for precision in [Precision::Ieee, Precision::Split] {
        let ladder = Ladder::open(0).unwrap().precision(precision).unwrap();
        assert!(multiply(&ladder, None, true) == numbers(), "{precision}");
    }
}
