//! Multiplies two matrices on GPU 0, and checks a corner of the result.
//!
//!     cargo run --release --example multiply

use std::process::ExitCode;

use gemm_ladder::{Ladder, MatMut, MatRef};

fn main() -> ExitCode {
    match multiply() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn multiply() -> gemm_ladder::Result<bool> {
    let (m, n, k) = (1000, 3000, 500);
    let a_host: Vec<f32> = (0..m * k).map(|i| (i % 7) as f32).collect();
    let b_host: Vec<f32> = (0..n * k).map(|i| (i % 3) as f32).collect();

    // With a cudarc stream of your own, this is `Ladder::new(stream)`.
    let ladder = Ladder::open(0)?;
    let stream = ladder.stream();
    let a_buf = stream.clone_htod(&a_host)?;
    let b_buf = stream.clone_htod(&b_host)?;
    let mut c_buf = stream.alloc_zeros::<f32>(m * n)?;

    let a = MatRef::row_major(&a_buf, m, k)?;
    let b = MatRef::row_major(&b_buf, n, k)?;
    let mut c = MatMut::row_major(&mut c_buf, m, n)?;

    // C = A·Bᵀ with the library's choice, then the same again added on top with a rung by name.
    ladder.gemm(1.0, a, b.t(), 0.0, c.reborrow())?;
    ladder.rung("cp-async")?.gemm(1.0, a, b.t(), 1.0, c)?;

    let got = stream.clone_dtoh(&c_buf)?[0];
    let want = 2.0 * a_host.iter().zip(&b_host).take(k).map(|(a, b)| a * b).sum::<f32>();
    println!("C[0][0] is {got} on the GPU and {want} on the CPU");
    Ok(got == want)
}
