//! Inline caches, as data. A property site holds [`AccessCase`]s, each a shape and the access to perform for it. The
//! interpreter runs them, baseline code reads them, and the optimizer translates them. Shapes, cells and keys are all
//! tenured, and a major collection ends by tracing all code again, so a site stores them without a write barrier.

mod access_case;
mod call;
mod global;
mod keyed;
mod named;
mod site;
mod stub_cache;

pub use access_case::{AccessCase, AccessKind};
pub use call::{ArraySite, CallSite, CallTarget};
pub use site::{AccessFlags, PropertySite};
pub use stub_cache::{StubCache, StubCacheEntry, get_cached, get_cached_from, has_cached, set_cached};
