//! The API of the profiler and the explain report.

use std::io;

use propfan_explain::{Explanation, PerfMap};

use crate::{Builder, Context, Error, Result};

impl Builder {
    /// Samples the runtime's scripts and records compiler events, for [`Context::explanation`].
    ///
    /// While a script runs, its thread receives `SIGPROF` every millisecond; the handler permanently replaces any
    /// other. Functions that were sampled or compiled stay alive until the runtime is dropped.
    pub fn explain(mut self) -> Self {
        self.explain.explains = true;
        self
    }

    /// Writes symbols for all generated code to `/tmp/perf-PID.map`, for Linux `perf`. Fails if the file cannot be
    /// opened.
    pub fn perf_map(mut self) -> io::Result<Self> {
        self.explain.perf_map = Some(PerfMap::open()?);
        Ok(self)
    }
}

impl Context {
    /// Returns the profile and the findings so far. Fails unless the runtime was built with [`Builder::explain`].
    ///
    /// ```
    /// use propfan::{Runtime, Stress, report::Kind};
    ///
    /// let runtime = Runtime::builder().explain().stress(Stress::Jit).build();
    /// runtime.eval::<()>("
    ///     function area(shape) { return shape.w * shape.h }
    ///     for (let i = 0; i < 10; i++) area({ w: i, h: 2 });
    ///     area({ h: 2, w: 1 });
    /// ")?;
    /// let explanation = runtime.explanation()?;
    /// let findings = &explanation.report().findings;
    /// let found = findings.iter().find(|it| it.kind == Kind::Deoptimization && !it.shapes.is_empty()).unwrap();
    /// assert_eq!(found.message, "`shape` was {w, h} until here, then {h, w}.");
    /// assert_eq!(found.location.unwrap().line, 2);
    /// assert!(explanation.to_json().starts_with(r#"{"version":1,"#));
    /// # Ok::<(), propfan::Error>(())
    /// ```
    pub fn explanation(&self) -> Result<Explanation> {
        let explanation = match &self.session {
            Some(session) if !self.vm.stacks.is_running() || self.vm.can_nest() => session.explanation(),
            _ => None,
        };
        explanation
            .ok_or_else(|| Error::usage("only a runtime that was built with `Builder::explain` has an explanation"))
    }
}
