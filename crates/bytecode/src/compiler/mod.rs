//! Compiles the syntax tree of one function to register bytecode, in one pass.
//!
//! A variable that no inner function captures lives in a register, and instructions use that register directly. Two
//! rules keep that sound. An operand is copied if the code before its use may assign it, as in `x + (x = 1)`. And a
//! destination that is a variable is written by the last instruction only, as `x = [1, ...x]` needs.
//!
//! Exceeding a limit sets [`Compiler::error`], which stops the traversal; the code emitted so far is discarded.

mod assembler;
mod call;
mod class;
mod condition;
mod control;
mod coroutine;
mod declaration;
mod expression;
mod function;
mod intrinsic;
mod iteration;
mod literal;
mod pattern;
mod reference;
mod scope;
mod state_machine;
mod statement;

use propfan_syntax::{Atom, ParseContext, Parsed, Program, Tree, parse_functions};

use self::assembler::{Assembler, Label};
pub(crate) use self::class::Initializer;
use crate::template::FunctionSource;
use crate::{
    Body, Comparison, CompileError, Constant, ConstantId, FunctionTemplate, Instruction, Limits, Literal, Pc, Reg,
    Regs, RuntimeFunction, Site, Span, Text, TypeTest,
};

pub(crate) fn compile_program(
    template: &FunctionTemplate,
    parsed: &Parsed,
    program: &Program,
    limits: &Limits,
) -> Result<Body, CompileError> {
    let mut compiler = Compiler::new(template, parsed, program.context, 0, limits);
    compiler.compile_program(program);
    compiler.finish()
}

pub(crate) fn compile_function(template: &FunctionTemplate, limits: &Limits) -> Result<Body, CompileError> {
    let functions = match &template.function_source {
        FunctionSource::Function(index) => vec![*index],
        FunctionSource::Initializers(initializers) => initializers.iter().filter_map(|it| it.function).collect(),
        FunctionSource::Program | FunctionSource::Deferred | FunctionSource::DefaultConstructor => Vec::new(),
    };
    let (parsed, codes) = parse_functions(&template.source, &template.preparse_data, &functions, limits)?;
    let context = functions.first().map_or(ParseContext::STRICT, |&first| template.preparse_data[first].context);
    let parameters = codes.first().map_or(0, |code| function::named_parameter_count(&parsed.tree, code));
    let mut compiler = Compiler::new(template, &parsed, context, parameters, limits);
    match &template.function_source {
        FunctionSource::Function(_) => compiler.compile_function(&codes[0]),
        FunctionSource::Initializers(initializers) => compiler.compile_initializers(initializers, &codes),
        FunctionSource::Program | FunctionSource::Deferred | FunctionSource::DefaultConstructor => {
            compiler.compile_default_constructor()
        }
    }
    compiler.finish()
}

struct Compiler<'a> {
    template: &'a FunctionTemplate,
    parsed: &'a Parsed<'a>,
    tree: &'a Tree,
    context: ParseContext,
    code: Assembler,
    parameter_count: u16,
    /// A register that is never written, so it always holds undefined.
    undefined: Reg,
    /// Registers from this index on hold no variable.
    first_temporary: u16,
    scopes: scope::Scopes,
    /// The string constant of each atom, created on first use.
    name_constants: Vec<Option<ConstantId>>,
    control_scopes: Vec<control::ControlScope>,
    /// The label that a `return` jumps to and the register for its value, if the function has an epilogue.
    epilogue: Option<(Label, Reg)>,
    /// The register for the completion value of a script or `eval`.
    completion: Option<Reg>,
    /// The short-circuit target of the optional chain that is being compiled.
    optional_chain_exit: Option<Label>,
    /// The register of the resource list for the current scope's `using` declarations.
    resources: Option<Reg>,
    coroutine: Option<state_machine::Coroutine>,
    suspensions: Vec<Pc>,
    /// The register of a rest parameter whose array is never modified.
    unmodified_rest: Option<Reg>,
    limits: &'a Limits<'a>,
    step_count: u32,
    error: Option<CompileError>,
}

/// An argument of a runtime function.
#[derive(Clone, Copy)]
enum Argument {
    Register(Reg),
    Constant(ConstantId),
    Literal(Literal),
    Int(i32),
}

impl From<Reg> for Argument {
    fn from(register: Reg) -> Argument {
        Argument::Register(register)
    }
}

impl From<ConstantId> for Argument {
    fn from(constant: ConstantId) -> Argument {
        Argument::Constant(constant)
    }
}

impl From<Literal> for Argument {
    fn from(literal: Literal) -> Argument {
        Argument::Literal(literal)
    }
}

impl From<bool> for Argument {
    fn from(value: bool) -> Argument {
        Argument::Literal(if value { Literal::True } else { Literal::False })
    }
}

/// `runtime!(self, dst = Name(a, b))` calls a runtime function; without `dst =` its result is dropped.
macro_rules! runtime {
    ($compiler:expr, $dst:ident = $function:ident($($argument:expr),*)) => {{
        let arguments = [$($crate::compiler::Argument::from($argument)),*];
        $compiler.call_runtime(Some($dst), $crate::RuntimeFunction::$function, &arguments)
    }};
    ($compiler:expr, $function:ident($($argument:expr),*)) => {{
        let arguments = [$($crate::compiler::Argument::from($argument)),*];
        $compiler.call_runtime(None, $crate::RuntimeFunction::$function, &arguments)
    }};
}
use runtime;

impl<'a> Compiler<'a> {
    fn new(
        template: &'a FunctionTemplate,
        parsed: &'a Parsed,
        context: ParseContext,
        parameters: u16,
        limits: &'a Limits,
    ) -> Self {
        let suspends = template.can_suspend();
        let parameter_count = if suspends { parameters.max(state_machine::RESUME_ARGUMENTS) } else { parameters };
        let mut code = Assembler::new(Reg::FIRST_PARAMETER.0 + parameter_count, parsed.tree.expression_count() + 8);
        code.position = template.span.start;
        let undefined = code.allocate_register();
        let coroutine = suspends.then(|| state_machine::Coroutine::new(&mut code));
        Compiler {
            template,
            parsed,
            tree: &parsed.tree,
            context,
            first_temporary: code.next_register,
            code,
            parameter_count,
            undefined,
            scopes: scope::Scopes::new(parsed.atoms.count()),
            name_constants: vec![None; parsed.atoms.count()],
            control_scopes: Vec::new(),
            epilogue: None,
            completion: None,
            optional_chain_exit: None,
            resources: None,
            coroutine,
            suspensions: Vec::new(),
            unmodified_rest: None,
            limits,
            step_count: 0,
            error: None,
        }
    }

    fn finish(mut self) -> Result<Body, CompileError> {
        if let Some(error) = self.error {
            return Err(error);
        } else if self.code.out_of_registers {
            return Err(CompileError::TooLarge("The function needs too many registers"));
        }
        self.code.resolve_labels();
        if let Some(coroutine) = &self.coroutine {
            coroutine.build_state_machine(&mut self.code, &self.suspensions, self.undefined, self.limits)?;
        }
        let body = self.code.into_body(self.template.source.clone(), self.parameter_count);
        debug_assert_eq!(body.verify(), Ok(()), "in\n{body}");
        Ok(body)
    }

    /// Checks the limits and returns whether compilation has failed. Called on every recursive cycle.
    #[inline]
    fn should_abort(&mut self) -> bool {
        self.step_count = self.step_count.wrapping_add(1);
        if self.limits.stack_exhausted() {
            self.report_error(CompileError::TooDeep);
        } else if self.step_count.is_multiple_of(4096)
            && let Err(error) = self.limits.poll(self.tree.size_in_bytes() + self.code.size_in_bytes())
        {
            self.report_error(error);
        }
        self.error.is_some()
    }

    #[cold]
    fn report_error(&mut self, error: CompileError) {
        self.error.get_or_insert(error);
    }

    fn is_strict(&self) -> bool {
        self.context.has(ParseContext::STRICT)
    }

    #[inline]
    fn emit(&mut self, instruction: Instruction) {
        self.code.emit(instruction);
    }

    fn emit_at(&mut self, offset: u32, instruction: Instruction) {
        self.code.position = offset;
        self.code.emit(instruction);
    }

    fn allocate_temporary(&mut self) -> Reg {
        self.code.allocate_register()
    }

    /// Runs `body`, and then frees the registers that it allocated.
    #[inline(always)]
    fn with_register_scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let top = self.code.next_register;
        let result = body(self);
        self.code.next_register = top;
        result
    }

    /// Returns a register for intermediate results: `dst`, or a new temporary if `dst` is a variable.
    fn get_scratch_register(&mut self, dst: Reg) -> Reg {
        if dst.0 >= self.first_temporary { dst } else { self.allocate_temporary() }
    }

    fn get_atom_text(&self, name: Atom) -> Text {
        Text::from_wtf8(self.parsed.atoms.bytes(name))
    }

    fn source_bytes(&self, span: Span) -> &'a [u8] {
        &self.template.source.bytes()[span.range()]
    }

    fn intern_name(&mut self, name: Atom) -> ConstantId {
        let cached = self.name_constants[name.index()];
        let constant = cached.unwrap_or_else(|| self.code.add_constant(Constant::String(self.get_atom_text(name))));
        self.name_constants[name.index()] = Some(constant);
        constant
    }

    fn intern_string(&mut self, text: &str) -> ConstantId {
        self.code.add_string_constant(Text::from(text))
    }

    fn emit_get_named(&mut self, dst: Reg, object: Reg, name: &str) {
        let name = self.intern_string(name);
        self.emit(Instruction::GetNamed { dst, object, name });
    }

    /// Adds `site`, and returns its index as a runtime argument.
    fn add_site(&mut self, site: Site) -> Argument {
        self.code.sites.push(site);
        Argument::Int(self.code.sites.len() as i32 - 1)
    }

    fn load_argument(&mut self, dst: Reg, argument: Argument) {
        match argument {
            Argument::Register(src) => self.code.emit_move(dst, src),
            Argument::Constant(constant) => self.emit(Instruction::LoadConstant { dst, constant }),
            Argument::Literal(literal) => self.code.load_literal(dst, literal),
            Argument::Int(value) => self.code.load_int(dst, value),
        }
    }

    /// Puts values in consecutive registers, unless they are there already.
    fn load_consecutive(&mut self, arguments: &[Argument]) -> Regs {
        if let [Argument::Register(first), ..] = *arguments
            && (first.0..).zip(arguments).all(|(index, it)| matches!(it, Argument::Register(it) if it.0 == index))
        {
            return Regs { first, count: arguments.len() as u16 };
        }
        let registers = self.code.allocate_registers(arguments.len());
        registers.iter().zip(arguments).for_each(|(dst, &argument)| self.load_argument(dst, argument));
        registers
    }

    fn call_runtime(&mut self, dst: Option<Reg>, function: RuntimeFunction, arguments: &[Argument]) {
        debug_assert_eq!(arguments.len(), function.arity(), "{function:?}");
        self.with_register_scope(|this| {
            let arguments = this.load_consecutive(arguments);
            let dst = dst.unwrap_or_else(|| this.allocate_temporary());
            this.emit(Instruction::Runtime { dst, arguments, function });
        });
    }

    /// Calls a runtime function that always throws.
    fn emit_runtime_throw(&mut self, function: RuntimeFunction, arguments: &[Argument]) {
        self.call_runtime(None, function, arguments);
        // This tells every tier that the path ends here.
        self.emit(Instruction::Throw { value: self.undefined });
    }

    fn throw_type_error(&mut self, message: &str) {
        let message = self.intern_string(message);
        self.emit_runtime_throw(RuntimeFunction::ThrowTypeError, &[message.into()]);
    }

    fn throw_reference_error(&mut self, message: &str) {
        let message = self.intern_string(message);
        self.emit_runtime_throw(RuntimeFunction::ThrowReferenceError, &[message.into()]);
    }

    /// Emits `then` so that it runs only if the result of `test` on `value` is `expect`.
    fn emit_if_test(&mut self, value: Reg, test: TypeTest, expect: bool, then: impl FnOnce(&mut Self)) {
        let skip = self.code.new_label();
        self.code.emit_jump_if_test(value, test, !expect, skip);
        then(self);
        self.code.bind_label(skip);
    }

    /// Jumps to `label` if the result of `value === int` is `expect`.
    fn jump_if_int(&mut self, value: Reg, int: i32, expect: bool, label: Label) {
        self.with_register_scope(|this| {
            let other = this.allocate_temporary();
            this.code.load_int(other, int);
            this.code.emit_jump_if_compare(Comparison::StrictEqual, value, other, expect, label);
        });
    }
}
