//! Declarations, and the top level of scripts, `eval` code and modules.

use propfan_syntax::{Atom, DeclarationKind, Declarator, ExprKind, List, Program, ScopeId, StmtId, StmtKind};
use propfan_syntax::{Usage, Variable, VariableKind};
use rustc_hash::FxHashMap;

use super::function::InferredName;
use super::pattern::PatternMode;
use super::scope::{AllocationHint, Binding, Location, Slot};
use super::{Argument, Compiler, runtime};
use crate::{CompileError, FunctionKind, GlobalKind, Globals, Instruction, Reg, Site, StoreMode, SuspendKind};

/// Where a `var` of a script or a sloppy `eval` lives.
enum OuterVar {
    Global,
    /// The function that called `eval` already has it.
    Existing(Binding),
    /// In the variable object, which holds the variables that `eval` adds to a function.
    InObject(Slot),
    /// A lexical variable in an intervening scope has the same name.
    Conflict,
}

impl Compiler<'_> {
    pub(super) fn compile_declarator(&mut self, kind: DeclarationKind, declarator: Declarator) {
        let (top, Declarator { target, value }) = (self.code.next_register, declarator);
        let mode = if kind == DeclarationKind::Var { PatternMode::Assign } else { PatternMode::Initialize };
        match (self.tree[target].kind, value) {
            (_, None) if kind == DeclarationKind::Var => {}
            (_, None) => self.compile_destructuring(target, self.undefined, mode),
            (ExprKind::Identifier(name), Some(value)) if kind == DeclarationKind::Var => {
                let reference = self.compile_reference(target, value.successor());
                self.compile_assignment_to(reference, value, InferredName::Atom(name), None);
            }
            (ExprKind::Identifier(name), Some(expression)) => {
                let value = match self.get_declared_register(target) {
                    Some(register) => {
                        self.compile_named_into(expression, register, InferredName::Atom(name));
                        register
                    }
                    None => self.compile_named_value(expression, InferredName::Atom(name), None),
                };
                self.add_resource(Some(kind), value);
                self.initialize_variable(name, value);
            }
            (_, Some(value)) => {
                let mut source = self.compile_value(value);
                if self.scopes.assigned_variable_in(source).is_some()
                    || mode == PatternMode::Assign && self.as_temporary(source).is_none()
                {
                    let variable = std::mem::replace(&mut source, self.code.allocate_register());
                    self.code.emit_move(source, variable);
                }
                self.compile_destructuring(target, source, mode);
            }
        }
        self.code.next_register = top;
    }

    pub(super) fn add_resource(&mut self, kind: Option<DeclarationKind>, value: Reg) {
        if let (Some(kind @ (DeclarationKind::Using | DeclarationKind::AwaitUsing)), Some(resources)) =
            (kind, self.resources)
        {
            runtime!(self, AddResource(resources, value, kind == DeclarationKind::AwaitUsing));
        }
    }

    /// Creates the functions that a list of statements declares.
    pub(super) fn hoist_functions(&mut self, scope: ScopeId, body: List<StmtId>) {
        for &statement in &self.tree[body] {
            let mut kind = self.tree[statement].kind;
            while let StmtKind::Labelled(_, inner) = kind {
                kind = self.tree[inner].kind;
            }
            let StmtKind::Function { name, function, assigns_var } = kind else { continue };
            let local = self.lookup_local(name);
            let dst = match local {
                Some((Binding { location: Location::Register(_), .. }, usage))
                    if !usage.has(Usage::USED) && !assigns_var =>
                {
                    continue;
                }
                Some((Binding { location: Location::Register(register), .. }, _)) => Some(register),
                _ => None,
            };
            self.with_register_scope(|this| {
                let (dst, environment) = (
                    dst.unwrap_or_else(|| this.allocate_temporary()),
                    this.get_environment(this.parsed.scopes[scope].start),
                );
                this.compile_closure(dst, function, this.get_name_text(&InferredName::Atom(name)), environment);
                match local {
                    Some((binding, _)) => this.store_unchecked(binding, dst),
                    None => this.store_outer_var(name, dst, false),
                }
            });
        }
    }

    /// Annex B: when its declaration is reached, a function in a block is copied to the `var` of its name.
    pub(super) fn copy_block_function(&mut self, name: Atom) {
        let Some((binding, _)) = self.lookup_local(name) else { return };
        let function = self.allocate_temporary();
        self.load_unchecked(function, binding.location);
        match self.lookup_local_var(name) {
            Some(var) => self.store_unchecked(var, function),
            None => self.store_outer_var(name, function, true),
        }
    }

    fn store_outer_var(&mut self, name: Atom, function: Reg, from_block: bool) {
        let constant = self.intern_name(name);
        match self.resolve_outer_var(name) {
            OuterVar::Global if from_block => runtime!(self, SetHoistedGlobal(constant, function)),
            OuterVar::Global => {
                runtime!(self, InitializeGlobalFunction(constant, function, self.template.kind == FunctionKind::Eval))
            }
            OuterVar::Existing(binding) => self.store_unchecked(binding, function),
            OuterVar::InObject(slot) => {
                let object = self.allocate_temporary();
                self.load_slot(object, slot);
                self.emit(Instruction::SetNamed { object, value: function, name: constant, mode: StoreMode::Sloppy });
            }
            OuterVar::Conflict => {}
        }
    }

    fn resolve_outer_var(&mut self, name: Atom) -> OuterVar {
        for entry in self.template.chain.entries() {
            let variable = entry
                .scope
                .variables
                .get(self.parsed.atoms.bytes(name))
                .filter(|it| it.kind != VariableKind::FunctionName);
            match (entry.scope.dynamic.filter(|object| !object.is_with), variable) {
                (Some(object), None) => return OuterVar::InObject(self.get_outer_slot(&entry, object.slot, true)),
                (Some(_), Some(variable)) if !variable.kind.conflicts_with_var() && !entry.scope.only_parameters => {
                    return OuterVar::Existing(self.get_outer_binding(name, &entry, variable));
                }
                (_, Some(variable)) if variable.kind != VariableKind::CatchParameter => return OuterVar::Conflict,
                _ => {}
            }
        }
        OuterVar::Global
    }

    pub(super) fn compile_program(&mut self, program: &Program) {
        if self.template.kind == FunctionKind::Module {
            return self.compile_module(program);
        }
        let (scope, is_script, strict) =
            (program.code.scope, self.template.kind == FunctionKind::Script, self.is_strict());
        let is_outer = |variable: &Variable| is_script || !strict && variable.kind.is_var();
        let completion = self.allocate_temporary();
        self.completion = Some(completion);
        self.enter_scope_with(scope, false, |variable| {
            if is_outer(variable) { AllocationHint::External } else { AllocationHint::Automatic }
        });

        let (scopes, mut globals) = (&self.parsed.scopes, Vec::new());
        for variable in scopes.iter_variables(scope).map(|id| &scopes[id]).filter(|&variable| is_outer(variable)) {
            match self.resolve_outer_var(variable.name) {
                OuterVar::Global => globals.push((self.get_atom_text(variable.name), get_global_kind(variable.kind))),
                OuterVar::InObject(slot) => self.with_register_scope(|this| {
                    let object = this.allocate_temporary();
                    this.load_slot(object, slot);
                    runtime!(this, DeclareVariable(object, this.intern_name(variable.name)));
                }),
                OuterVar::Conflict if variable.kind != VariableKind::HoistedVar => {
                    let message =
                        format!("Identifier '{}' has already been declared", self.parsed.atoms.text(variable.name));
                    self.report_error(CompileError::Syntax { message, offset: 0 });
                }
                OuterVar::Existing(_) | OuterVar::Conflict => {}
            }
        }
        if !globals.is_empty() {
            let site = self.add_site(Site::Globals(Globals { names: globals.into(), deletable: !is_script }));
            runtime!(self, DeclareGlobals(Reg::CALLEE, site));
        }
        self.compile_scope_body(scope, program.code.body);
        self.emit(Instruction::Return { value: completion });
    }

    fn compile_module(&mut self, program: &Program) {
        let (scope, module) = (program.code.scope, Reg::FIRST_PARAMETER);
        let cells: FxHashMap<Atom, i32> = program.cells.iter().copied().zip(0..).collect();
        self.enter_scope_with(scope, false, |variable| {
            if cells.contains_key(&variable.name) { AllocationHint::Cell } else { AllocationHint::Automatic }
        });
        self.initialize_variable(Atom::THIS, self.undefined);
        self.initialize_variable(Atom::MODULE, module);
        for (&name, index) in program.cells.iter().zip(0..) {
            if let Some((binding @ Binding { location: Location::Cell(slot), .. }, _)) = self.lookup_local(name) {
                self.with_register_scope(|this| {
                    let cell = this.allocate_temporary();
                    runtime!(this, cell = ModuleCell(module, Argument::Int(index)));
                    this.store_slot(slot, cell);
                });
                if binding.kind.is_var() {
                    self.store_unchecked(binding, self.undefined);
                }
            }
        }
        self.hoist_functions(scope, program.code.body);
        self.emit_suspend(self.coroutine().frame);
        let run = |this: &mut Self| this.with_disposal(scope, |this| this.compile_statements(program.code.body));
        if self.template.suspend_kind == SuspendKind::Async {
            self.compile_async_function(run);
        } else {
            run(self);
            self.emit_return(self.undefined);
        }
    }
}

fn get_global_kind(kind: VariableKind) -> GlobalKind {
    match kind {
        VariableKind::Var => GlobalKind::Var,
        VariableKind::TopLevelFunction => GlobalKind::Function,
        VariableKind::HoistedVar => GlobalKind::HoistedVar,
        VariableKind::Const => GlobalKind::Const,
        _ => GlobalKind::Let,
    }
}
