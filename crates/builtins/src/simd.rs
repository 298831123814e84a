//! Search loops that the Rust compiler auto-vectorizes, with run-time dispatch to AVX2 on x86-64.

/// Runs `work`. Code that is inlined into `work` may use 256-bit vectors if the processor has them.
#[inline(always)]
pub(crate) fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `with_avx2` requires only AVX2, which `is_x86_feature_detected!` has just confirmed.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Returns the index of the first item for which `matches` is true. `matches` must be cheap and branch-free.
#[inline(always)]
pub(crate) fn find_index<T>(items: &[T], matches: impl Fn(&T) -> bool) -> Option<usize> {
    const BLOCK: usize = 32;
    // Iterator adapters might not be inlined and would then be compiled without AVX2, so this uses `for` loops.
    let skipped = match items.as_chunks::<BLOCK>().0 {
        [] => 0,
        blocks => with_wide_vectors(
            #[inline(always)]
            || {
                let mut skipped = 0;
                for block in blocks {
                    let mut found = false;
                    for item in block {
                        found |= matches(item);
                    }
                    if found {
                        break;
                    }
                    skipped += BLOCK;
                }
                skipped
            },
        ),
    };
    items[skipped..].iter().position(&matches).map(|offset| skipped + offset)
}
