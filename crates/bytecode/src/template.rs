//! Function templates, which all closures of one function share, and the entry points that compile a source to one. A
//! template contains no heap references, and compiles its body on first use.

use std::sync::{Arc, OnceLock};

use propfan_syntax::{FunctionIndex, Goal, ParseContext, PreparseData, parse_program};

use crate::compiler::{self, Initializer};
use crate::scope_info::ScopeChain;
use crate::{Body, CompileError, EvalSite, FunctionKind, Limits, ModuleInfo, Source, Span, SuspendKind, Text};

pub struct FunctionTemplate {
    /// The initial `name` property.
    pub name: Text,
    /// The initial `length` property.
    pub length: u16,
    pub kind: FunctionKind,
    pub suspend_kind: SuspendKind,
    pub strict: bool,
    /// A built-in written in JavaScript: it prints as native code and is not a constructor.
    pub is_builtin: bool,
    /// What `toString` shows: for a constructor, the whole class.
    pub span: Span,
    pub source: Arc<Source>,
    /// For a function without a name, the path that it is assigned to.
    pub(crate) assigned_to: Option<Span>,
    pub(crate) preparse_data: Arc<PreparseData>,
    pub(crate) function_source: FunctionSource,
    pub(crate) chain: ScopeChain,
    pub(crate) body: OnceLock<Arc<Body>>,
}

/// Where a function's code comes from.
pub(crate) enum FunctionSource {
    /// The top level of a source, which is compiled eagerly.
    Program,
    Function(FunctionIndex),
    DefaultConstructor,
    /// A built-in whose source has not been parsed yet.
    Deferred,
    /// Defines the fields of an instance, or runs the static elements of a class.
    Initializers(Box<[Initializer]>),
}

impl FunctionTemplate {
    pub(crate) fn from_preparsed(
        source: &Arc<Source>,
        preparse_data: &Arc<PreparseData>,
        index: FunctionIndex,
        name: Text,
        chain: ScopeChain,
    ) -> Self {
        let function = &preparse_data[index];
        FunctionTemplate {
            name,
            length: function.length,
            kind: function.kind,
            suspend_kind: function.suspend_kind,
            strict: function.context.has(ParseContext::STRICT),
            is_builtin: function.context.has(ParseContext::BUILTIN),
            span: function.span,
            source: source.clone(),
            assigned_to: None,
            preparse_data: preparse_data.clone(),
            function_source: FunctionSource::Function(index),
            chain,
            body: OnceLock::new(),
        }
    }

    pub fn can_suspend(&self) -> bool {
        self.suspend_kind != SuspendKind::Normal || self.kind == FunctionKind::Module
    }

    pub fn is_constructor(&self) -> bool {
        let is_ordinary_function =
            self.kind == FunctionKind::Normal && self.suspend_kind == SuspendKind::Normal && !self.is_builtin;
        is_ordinary_function || self.kind.is_class_constructor()
    }

    /// The name for stack traces: `name`, or `Point.move` for `Point.prototype.move = function () {}`.
    pub fn descriptive_name(&self) -> String {
        self.assigned_to
            .map_or_else(|| self.name.to_string(), |path| self.source.lossy_slice(path).replace(".prototype.", "."))
    }

    /// The size in bytes of the source and the preparse data, which all functions of the source share.
    pub fn shared_size(&self) -> usize {
        self.source.bytes().len() + self.preparse_data.size_in_bytes()
    }

    pub fn source_text(&self) -> Text {
        self.source.slice(self.span)
    }

    /// Returns the body, compiling it on first use. The syntax is already checked, so only a limit can make this fail.
    pub fn body(&self, limits: &Limits) -> Result<Arc<Body>, CompileError> {
        if let Some(body) = self.body.get() {
            return Ok(body.clone());
        }
        let body = match self.function_source {
            FunctionSource::Deferred => {
                let parsed = compile_single_function(&self.source, Goal::Builtin, self.name.clone(), limits)?;
                compiler::compile_function(&parsed, limits)?
            }
            _ => compiler::compile_function(self, limits)?,
        };
        Ok(self.body.get_or_init(|| Arc::new(body)).clone())
    }
}

impl Drop for FunctionTemplate {
    // Drops iteratively, since functions can nest too deeply for recursion on a small stack.
    fn drop(&mut self) {
        let inner =
            |template: &mut FunctionTemplate| template.body.take().and_then(Arc::into_inner).map(|it| it.functions);
        let mut pending = inner(self).unwrap_or_default().into_vec();
        while let Some(template) = pending.pop() {
            pending.extend(Arc::into_inner(template).and_then(|mut it| inner(&mut it)).unwrap_or_default());
        }
    }
}

type Compiled = Result<Arc<FunctionTemplate>, CompileError>;

fn compile_top_level(
    source: &Arc<Source>,
    goal: Goal,
    chain: ScopeChain,
    limits: &Limits,
) -> Result<(Arc<FunctionTemplate>, ModuleInfo), CompileError> {
    let kind = match goal {
        Goal::Module => FunctionKind::Module,
        Goal::Eval { .. } => FunctionKind::Eval,
        _ => FunctionKind::Script,
    };
    let (parsed, mut program) = parse_program(source, goal, limits)?;
    let template = FunctionTemplate {
        name: Text::default(),
        length: 0,
        kind,
        suspend_kind: SuspendKind::new(program.awaits_at_top_level, false),
        strict: program.context.has(ParseContext::STRICT),
        is_builtin: false,
        span: source.whole(),
        source: source.clone(),
        assigned_to: None,
        preparse_data: Arc::new(std::mem::take(&mut program.preparse_data)),
        function_source: FunctionSource::Program,
        chain,
        body: OnceLock::new(),
    };
    let body = compiler::compile_program(&template, &parsed, &program, limits)?;
    template.body.get_or_init(|| Arc::new(body));
    Ok((Arc::new(template), program.module))
}

/// Compiles global code. Run it as a closure with any scope and no arguments; it returns the completion value.
pub fn compile_script(source: &Arc<Source>, limits: &Limits) -> Compiled {
    Ok(compile_top_level(source, Goal::Script, ScopeChain::default(), limits)?.0)
}

/// Compiles the argument of `eval`. Run it as a closure over the scope that is current at the site.
pub fn compile_eval(source: &Arc<Source>, site: &EvalSite, limits: &Limits) -> Compiled {
    let has_private_name = &|name: &[u8]| site.chain.entries().any(|entry| entry.scope.variables.contains_key(name));
    Ok(compile_top_level(source, Goal::Eval { context: site.context, has_private_name }, site.chain.clone(), limits)?.0)
}

/// Compiles a module. Called with the module's record, its function creates the bindings and returns a
/// [frame](crate::frame). Resumed, it runs the code, and returns a promise if its suspend kind is async.
pub fn compile_module(
    source: &Arc<Source>,
    limits: &Limits,
) -> Result<(Arc<FunctionTemplate>, ModuleInfo), CompileError> {
    compile_top_level(source, Goal::Module, ScopeChain::default(), limits)
}

/// Compiles the text that the `Function` constructor assembled: a function whose body starts at `body_start`.
pub fn compile_dynamic_function(source: &Arc<Source>, body_start: u32, limits: &Limits) -> Compiled {
    compile_single_function(source, Goal::DynamicFunction { body_start }, Text::from("anonymous"), limits)
}

/// Compiles one strict function expression, in which `%Name(...)` is an instruction or a [`RuntimeFunction`].
///
/// [`RuntimeFunction`]: crate::RuntimeFunction
pub fn compile_builtin(name: &str, text: &str, limits: &Limits) -> Compiled {
    compile_single_function(&wrap_builtin_source(text), Goal::Builtin, Text::from(name), limits)
}

fn wrap_builtin_source(text: &str) -> Arc<Source> {
    Source::new("<builtin>", format!("({text}\n)"))
}

/// As [`compile_builtin`], but nothing is parsed before the first call, so that a class with many such methods is cheap
/// to set up. `text` must start with `function (`, and its parameters be names, with or without a simple default.
pub fn defer_builtin(name: &str, text: &str) -> Option<Arc<FunctionTemplate>> {
    let (parameters, _) = text.strip_prefix("function (")?.split_once(')')?;
    let required = parameters.split(',').take_while(|name| !name.is_empty() && !name.contains(['=', '.']));
    let source = wrap_builtin_source(text);
    Some(Arc::new(FunctionTemplate {
        name: Text::from(name),
        length: required.count() as u16,
        kind: FunctionKind::Normal,
        suspend_kind: SuspendKind::Normal,
        strict: true,
        is_builtin: true,
        span: source.whole(),
        source,
        preparse_data: Arc::default(),
        function_source: FunctionSource::Deferred,
        assigned_to: None,
        chain: ScopeChain::default(),
        body: OnceLock::new(),
    }))
}

fn compile_single_function(source: &Arc<Source>, goal: Goal, name: Text, limits: &Limits) -> Compiled {
    let preparse_data = Arc::new(parse_program(source, goal, limits)?.1.preparse_data);
    let index =
        preparse_data.first().ok_or(CompileError::Syntax { message: "Expected a function".to_owned(), offset: 0 })?;
    Ok(Arc::new(FunctionTemplate::from_preparsed(source, &preparse_data, index, name, ScopeChain::default())))
}
