//! Shows that compile time is linear in the number of cold blocks: `cargo run --release --example splintering`.

mod workload;

use propfan_codegen::{Deoptimization, Options, SavedState, compile};

extern "C" fn never_called(_: *mut (), _: u64, _: u32, _: &SavedState) -> u64 {
    0
}

fn main() {
    let deoptimization = Some(Deoptimization { handler: never_called, token: 0, exit_frame_offset: None });
    let options = Options { deoptimization, time: true, verify: false, ..Options::default() };
    println!("nanoseconds for each cold block, the best of 9 runs");
    for blocks in [1_000, 2_000, 5_000, 10_000] {
        let function = workload::with_cold_blocks(blocks);
        let runs: Vec<_> = (0..9).map(|_| compile(function.clone(), &options).expect("it compiles").passes).collect();
        print!("{blocks:6} blocks:");
        for (index, pass) in runs[0].iter().enumerate() {
            let best = runs.iter().map(|passes| passes[index].time).min().unwrap_or_default();
            print!("  {} {}", pass.name, best.as_nanos() / blocks as u128);
        }
        println!();
    }
}
