//! Multiplies two matrices on a cudarc stream of its own, and checks the result on the CPU.
//!
//!     cargo run --release --example multiply

use std::process::ExitCode;

use cudarc::driver::CudaContext;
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
    let (m, n, k) = (1000, 600, 500);
    let a_host: Vec<f32> = (0..m * k).map(|i| (i % 7) as f32).collect();
    let b_host: Vec<f32> = (0..n * k).map(|i| (i % 3) as f32).collect();

    // cudarc panics where there is no driver, and this says what is missing instead.
    Ladder::open(0)?;

    let stream = CudaContext::new(0)?.new_stream()?;
    let a_buf = stream.clone_htod(&a_host)?;
    let b_buf = stream.clone_htod(&b_host)?;
    let mut c_buf = stream.alloc_zeros::<f32>(m * n)?;

    let ladder = Ladder::new(stream.clone())?;
    let a = MatRef::row_major(&a_buf, m, k)?;
    let b = MatRef::row_major(&b_buf, n, k)?;
    let mut c = MatMut::row_major(&mut c_buf, m, n)?;

    // C = A·Bᵀ with the library's choice, then the same again added on top with a rung by name.
    ladder.gemm(1.0, a, b.t(), 0.0, c.reborrow())?;
    ladder.rung("cp-async")?.gemm(1.0, a, b.t(), 1.0, c)?;

    // The copy follows the products on the stream. Sums of such small integers are exact.
    let got = stream.clone_dtoh(&c_buf)?;
    let dot = |i, j| (0..k).map(|p| a_host[i * k + p] * b_host[j * k + p]).sum::<f32>();
    let wrong = (0..m * n).filter(|at| got[*at] != 2.0 * dot(at / n, at % n)).count();
    println!("{wrong} of {} elements are wrong", m * n);
    Ok(wrong == 0)
}
