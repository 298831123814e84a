//! The replacement for `shufti.rs` on processors without SSE or NEON. `Shufti::new` returns `None`, so searches use the
//! other prefilters.

use crate::first_set::Bitmap;

pub(crate) enum Shufti {}

impl Shufti {
    pub const MIN_COUNT: usize = 16;

    pub fn new(_: [(usize, Bitmap); 3]) -> Option<Shufti> {
        None
    }

    pub fn find<U>(&self, _: &[U], _: usize, _: impl Fn(usize) -> bool) -> Option<usize> {
        match *self {}
    }
}
