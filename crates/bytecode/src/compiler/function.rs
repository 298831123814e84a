//! Function prologues and epilogues, and closure creation.

use std::sync::Arc;

use propfan_syntax::{
    Atom, ExprId, ExprKind, FunctionIndex, FunctionLiteral, MethodKind, ScopeId, StmtKind, Tree, Usage, VariableKind,
};
use rustc_hash::FxHashMap;

use super::call::Arguments;
use super::pattern::PatternMode;
use super::scope::{AllocationHint, Environment, Location, TdzState};
use super::{Argument, Compiler, runtime};
use crate::{
    FunctionId, FunctionKind, FunctionTemplate, Instruction, Literal, Reg, RuntimeFunction, Site, Span, SuspendKind,
    Text, TypeTest,
};

/// The name that an anonymous function or class infers from its context.
#[derive(Clone)]
pub(super) enum InferredName {
    None,
    Atom(Atom),
    Text(Text),
    /// A property key that is known only at run time.
    Key(Reg),
    /// No name, but stack traces show this property path.
    Path(Span),
}

/// Counts the parameters that have a register: all but a rest parameter.
pub(super) fn named_parameter_count(tree: &Tree, code: &FunctionLiteral) -> u16 {
    tree[code.parameters].iter().filter(|&&it| !matches!(tree[it].kind, ExprKind::Spread(_))).count() as u16
}

fn parameter_register(index: usize) -> Reg {
    Reg(Reg::FIRST_PARAMETER.0 + index as u16)
}

impl Compiler<'_> {
    pub(super) fn compile_function(&mut self, code: &FunctionLiteral) {
        if self.template.kind.is_class_constructor() {
            self.emit_new_target_check();
        }
        if self.template.kind == FunctionKind::BaseConstructor {
            self.define_fields(Reg::THIS);
        }
        match self.template.suspend_kind {
            SuspendKind::Async => self.compile_async_function(|this| {
                this.enter_function(code);
                this.compile_function_body(code);
            }),
            SuspendKind::Generator | SuspendKind::AsyncGenerator => {
                self.enter_function(code);
                self.compile_generator(|this| this.compile_function_body(code));
            }
            SuspendKind::Normal if self.template.kind == FunctionKind::DerivedConstructor => {
                self.compile_derived_constructor(code)
            }
            SuspendKind::Normal => {
                self.enter_function(code);
                self.compile_function_body(code);
                self.emit_return(self.undefined);
            }
        }
    }

    pub(super) fn compile_function_body(&mut self, code: &FunctionLiteral) {
        self.compile_scope_body(code.body_scope.unwrap_or(code.scope), code.body);
    }

    fn emit_new_target_check(&mut self) {
        let message = format!("Class constructor {} cannot be invoked without 'new'", self.template.name);
        self.emit_if_test(Reg::NEW_TARGET, TypeTest::Undefined, true, |this| this.throw_type_error(&message));
    }

    pub(super) fn compile_default_constructor(&mut self) {
        self.emit_new_target_check();
        let mut object = Reg::THIS;
        if self.template.kind == FunctionKind::DerivedConstructor {
            let arguments = self.allocate_temporary();
            object = self.allocate_temporary();
            self.emit(Instruction::NewRest { dst: arguments, skip: 0 });
            runtime!(self, object = GetPrototypeOf(Reg::CALLEE));
            self.emit_construct(object, object, Reg::NEW_TARGET, Arguments::Array(arguments));
        }
        self.define_fields(object);
        self.emit(Instruction::Return { value: object });
    }

    /// The result is checked after the body, where no `try` of the constructor can catch the error.
    fn compile_derived_constructor(&mut self, code: &FunctionLiteral) {
        let (epilogue, value) = (self.code.new_label(), self.allocate_temporary());
        self.enter_function(code);
        self.epilogue = Some((epilogue, value));
        let (scope, this_location) = (code.body_scope.unwrap_or(code.scope), self.resolve_name(Atom::THIS).0.location);
        self.hoist_functions(scope, code.body);
        self.with_disposal(scope, |this| {
            for &statement in &this.tree[code.body] {
                this.compile_statement(statement);
                if let StmtKind::Expression(call) = this.tree[statement].kind
                    && let ExprKind::Call { callee, .. } = this.tree[call].kind
                    && let ExprKind::Super = this.tree[callee].kind
                {
                    this.end_tdz(Atom::THIS);
                }
            }
        });
        if self.resolve_name(Atom::THIS).0.state == TdzState::Initialized {
            let this = self.load_implicit_variable(Atom::THIS);
            self.emit(Instruction::Return { value: this });
        }
        self.code.load_literal(value, Literal::Undefined);

        self.code.bind_label(epilogue);
        self.emit_if_test(value, TypeTest::Undefined, true, |this| this.load_unchecked(value, this_location));
        self.emit_if_test(value, TypeTest::Object, false, |this| {
            this.emit_runtime_throw(RuntimeFunction::ThrowBadDerivedResult, &[value.into()])
        });
        self.emit(Instruction::Return { value });
    }

    fn get_usage(&self, scope: ScopeId, name: Atom, kind: VariableKind) -> Usage {
        let scopes = &self.parsed.scopes;
        scopes
            .iter_variables(scope)
            .map(|id| &scopes[id])
            .find(|it| it.name == name && it.kind == kind)
            .map_or(Usage::NONE, |it| it.usage)
    }

    /// Whether `arguments` must alias the parameters. If neither is ever written, the aliasing is unobservable.
    fn needs_mapped_arguments(&self, code: &FunctionLiteral) -> bool {
        if self.is_strict() || code.body_scope.is_some() || code.parameters.is_empty() {
            return false;
        }
        let arguments = self.get_usage(code.scope, Atom::ARGUMENTS, VariableKind::Arguments);
        arguments.has(Usage::USED) && (arguments.has(Usage::ESCAPES) || self.assigns_any_parameter(code))
    }

    fn assigns_any_parameter(&self, code: &FunctionLiteral) -> bool {
        let mut variables = self.parsed.scopes.iter_variables(code.scope).map(|id| &self.parsed.scopes[id]);
        variables.any(|it| it.kind == VariableKind::Parameter && it.usage.has(Usage::ASSIGNED))
    }

    /// Enters the function's scopes, and binds `this`, `arguments` and the parameters.
    pub(super) fn enter_function(&mut self, code: &FunctionLiteral) {
        let parameters = &self.tree[code.parameters];
        let name_of = |parameter: ExprId| match self.tree[parameter].kind {
            ExprKind::Identifier(name) => Some(name),
            ExprKind::Assign { target, .. } if let ExprKind::Identifier(name) = self.tree[target].kind => Some(name),
            _ => None,
        };
        let registers: FxHashMap<Atom, Reg> = parameters
            .iter()
            .enumerate()
            .filter_map(|(index, &it)| Some((name_of(it)?, parameter_register(index))))
            .collect();
        let (mapped, undefined) = (self.needs_mapped_arguments(code), self.undefined);
        // A resumed call has a hole as its receiver, so a function that suspends stores `this` like any variable.
        let own_this = self.coroutine.is_some() || self.template.kind == FunctionKind::DerivedConstructor;
        self.enter_scope_with(code.scope, code.body_scope.is_some(), |variable| match (variable.kind, variable.name) {
            (VariableKind::Parameter, _) if mapped => AllocationHint::Aliased,
            (VariableKind::Parameter, name) => {
                registers.get(&name).map_or(AllocationHint::Automatic, |&it| AllocationHint::Register(it))
            }
            (VariableKind::Implicit, Atom::THIS) if !own_this => AllocationHint::Register(Reg::THIS),
            (VariableKind::Implicit, Atom::NEW_TARGET) => AllocationHint::Register(Reg::NEW_TARGET),
            (VariableKind::Implicit, Atom::CALLEE) | (VariableKind::FunctionName, _) => {
                AllocationHint::Register(Reg::CALLEE)
            }
            (VariableKind::Arguments, _) if !variable.usage.has(Usage::USED | Usage::ASSIGNED) => {
                AllocationHint::Register(undefined)
            }
            _ => AllocationHint::Automatic,
        });
        self.bind_implicit_variables(code, mapped.then_some(&registers));

        for (index, &parameter) in parameters.iter().enumerate() {
            let register = parameter_register(index);
            match self.tree[parameter].kind {
                ExprKind::Identifier(name) if registers[&name] == register => self.initialize_variable(name, register),
                ExprKind::Identifier(_) => {}
                ExprKind::Spread(_) => {
                    self.compile_pattern_element(parameter, PatternMode::Initialize, |this, dst| {
                        this.emit(Instruction::NewRest { dst, skip: index as u16 })
                    });
                }
                ExprKind::Assign { .. } => {
                    self.compile_pattern_element(parameter, PatternMode::Initialize, |this, dst| {
                        this.code.emit_move(dst, register)
                    })
                }
                _ => self.compile_destructuring(parameter, register, PatternMode::Initialize),
            }
        }
        if let Some(ExprKind::Spread(rest)) = parameters.last().map(|&last| self.tree[last].kind)
            && let ExprKind::Identifier(name) = self.tree[rest].kind
        {
            let is_constant = |&register: &Reg| self.scopes.assigned_variable_in(register).is_none();
            self.unmodified_rest = match self.get_declared_register(rest) {
                Some(register) if is_constant(&register) && self.tree.is_only_used_in_spread(name) => Some(register),
                _ => None,
            };
        }
        if let Some(body_scope) = code.body_scope {
            self.enter_body_scope(body_scope);
        }
    }

    fn bind_implicit_variables(&mut self, code: &FunctionLiteral, mapped: Option<&FxHashMap<Atom, Reg>>) {
        let scopes = &self.parsed.scopes;
        for variable in scopes.iter_variables(code.scope).map(|id| &scopes[id]) {
            if !variable.usage.has(Usage::USED | Usage::CAPTURED) {
                continue;
            }
            match (variable.kind, variable.name) {
                (VariableKind::Implicit, Atom::THIS) if self.template.kind != FunctionKind::DerivedConstructor => {
                    if !self.is_strict() {
                        self.emit(Instruction::CoerceThis { dst: Reg::THIS, src: Reg::THIS });
                    }
                    self.initialize_variable(Atom::THIS, Reg::THIS);
                }
                (VariableKind::Implicit, Atom::NEW_TARGET) => {
                    self.initialize_variable(Atom::NEW_TARGET, Reg::NEW_TARGET)
                }
                (VariableKind::Implicit, name @ Atom::CALLEE) | (VariableKind::FunctionName, name) => {
                    self.initialize_variable(name, Reg::CALLEE)
                }
                (VariableKind::Arguments, name) => self.with_register_scope(|this| {
                    let dst = this.allocate_temporary();
                    this.emit(Instruction::NewArguments {
                        dst,
                        sloppy: !this.is_strict() && code.body_scope.is_none(),
                    });
                    if let Some(registers) = mapped {
                        let site = this.add_mapped_parameters_site(code, registers);
                        runtime!(this, dst = MapArguments(Reg::CALLEE, site, this.scope_register(), dst));
                    }
                    this.initialize_variable(name, dst);
                }),
                _ => {}
            }
        }
    }

    fn add_mapped_parameters_site(&mut self, code: &FunctionLiteral, registers: &FxHashMap<Atom, Reg>) -> Argument {
        let slots = self.tree[code.parameters].iter().enumerate().map(|(index, &parameter)| {
            let ExprKind::Identifier(name) = self.tree[parameter].kind else { return None };
            let Location::Slot(slot) = self.lookup_local(name)?.0.location else { return None };
            (registers[&name] == parameter_register(index)).then_some(slot.index)
        });
        self.add_site(Site::Parameters { slots: slots.collect(), any_assigned: self.assigns_any_parameter(code) })
    }

    /// A `var` with the name of a parameter starts with that parameter's value.
    fn enter_body_scope(&mut self, scope: ScopeId) {
        self.enter_scope(scope);
        let scopes = &self.parsed.scopes;
        for variable in scopes.iter_variables(scope).map(|id| &scopes[id]).filter(|it| it.kind == VariableKind::Var) {
            if let Some(outer) =
                self.lookup_shadowed_local(variable.name).filter(|it| it.kind != VariableKind::FunctionName)
            {
                self.with_register_scope(|this| {
                    let value = this.allocate_temporary();
                    this.load_unchecked(value, outer.location);
                    this.initialize_variable(variable.name, value);
                });
            }
        }
    }

    pub(super) fn is_anonymous_function(&self, id: ExprId) -> bool {
        match self.tree[id].kind {
            ExprKind::Function { name, .. } => name.is_none(),
            ExprKind::Class(class) => self.tree[class].name.is_none(),
            _ => false,
        }
    }

    /// Like `compile_into`, but an anonymous function or class gets `name`.
    pub(super) fn compile_named_into(&mut self, id: ExprId, dst: Reg, name: InferredName) {
        match self.tree[id].kind {
            ExprKind::Function { function, name: own } => {
                let name = own.map_or(name, InferredName::Atom);
                let (FunctionTemplate { source, preparse_data, .. }, environment) =
                    (self.template, self.get_environment(self.tree[id].start));
                let mut template = FunctionTemplate::from_preparsed(
                    source,
                    preparse_data,
                    function,
                    self.get_name_text(&name),
                    environment.chain,
                );
                if let InferredName::Path(path) = name {
                    template.assigned_to = Some(path);
                }
                self.emit_closure(dst, template, environment.register);
                self.emit_set_function_name(dst, &name, None);
            }
            ExprKind::Class(class) => {
                let class = &self.tree[class];
                self.with_register_scope(|this| {
                    this.compile_class(dst, class, class.name.map_or(name, InferredName::Atom))
                });
            }
            _ => self.compile_into(id, dst),
        }
    }

    pub(super) fn compile_named_value(&mut self, id: ExprId, name: InferredName, dst_hint: Option<Reg>) -> Reg {
        if !self.is_anonymous_function(id) {
            return self.compile_value_with_hint(id, dst_hint);
        }
        let dst = dst_hint.unwrap_or_else(|| self.allocate_temporary());
        self.compile_named_into(id, dst, name);
        dst
    }

    pub(super) fn get_name_text(&self, name: &InferredName) -> Text {
        match name {
            InferredName::Atom(Atom::DEFAULT_EXPORT) => self.get_atom_text(Atom::DEFAULT),
            InferredName::Atom(name) => self.get_atom_text(*name),
            InferredName::Text(text) => text.clone(),
            InferredName::None | InferredName::Key(_) | InferredName::Path(_) => Text::default(),
        }
    }

    pub(super) fn emit_set_function_name(&mut self, function: Reg, name: &InferredName, prefix: Option<&str>) {
        if let InferredName::Key(key) = *name {
            let prefix = prefix.map_or(Literal::Undefined.into(), |prefix| Argument::from(self.intern_string(prefix)));
            runtime!(self, SetFunctionName(function, key, prefix));
        }
    }

    /// Creates the closure of a method. `home` is the environment that holds the home object, used if the method needs
    /// it.
    pub(super) fn compile_method(
        &mut self,
        dst: Reg,
        kind: MethodKind,
        function: FunctionIndex,
        name: InferredName,
        home: Option<&Environment>,
    ) {
        let prefix = match kind {
            MethodKind::Method => None,
            MethodKind::Getter => Some("get "),
            MethodKind::Setter => Some("set "),
        };
        let text =
            prefix.map_or_else(|| self.get_name_text(&name), |prefix| self.get_name_text(&name).with_prefix(prefix));
        let environment = match home {
            Some(home) if self.uses_home_object(function) => home.clone(),
            _ => self.get_environment(self.template.preparse_data[function].span.start),
        };
        self.compile_closure(dst, function, text, environment);
        self.emit_set_function_name(dst, &name, prefix);
    }

    pub(super) fn compile_closure(&mut self, dst: Reg, function: FunctionIndex, name: Text, environment: Environment) {
        let FunctionTemplate { source, preparse_data, .. } = self.template;
        self.emit_closure(
            dst,
            FunctionTemplate::from_preparsed(source, preparse_data, function, name, environment.chain),
            environment.register,
        );
    }

    pub(super) fn emit_closure(&mut self, dst: Reg, template: FunctionTemplate, scope: Reg) {
        let function = FunctionId(self.code.functions.len() as u32);
        self.code.functions.push(Arc::new(template));
        self.emit(Instruction::NewClosure { dst, scope, function });
    }
}
