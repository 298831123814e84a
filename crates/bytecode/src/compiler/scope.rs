//! Allocates variables to registers and scope slots, and resolves names to their bindings.

use std::sync::Arc;

use propfan_syntax::{Atom, ScopeId, ScopeKind, Usage, Variable, VariableKind};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Compiler, runtime};
use crate::scope_info::{DynamicObject, ScopeChain, ScopeChainEntry, ScopeInfo, VariableInfo};
use crate::{CompileError, FunctionKind, Instruction, Literal, Reg, ScopeSlot};

/// Once this many registers are in use, further variables go into scope slots.
const MAX_VARIABLE_REGISTER: u16 = 32_000;
/// The same limit for a function that suspends, where every live register costs code at every suspension.
const MAX_SUSPENDED_REGISTER: u16 = 128;
/// An `initialized_at` offset that no closure reaches, so the variable always needs a TDZ check.
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub scope: Reg,
    pub depth: u16,
    pub index: ScopeSlot,
    pub fixed: bool,
}

impl Slot {
    pub fn fixed(scope: Reg, index: ScopeSlot) -> Slot {
        Slot { scope, depth: 0, index, fixed: true }
    }

    /// The slot of a private method's brand is followed by slots for its function or getter, and its setter.
    pub fn offset(self, by: u32) -> Slot {
        Slot { index: ScopeSlot(self.index.0 + by), ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Location {
    Register(Reg),
    Slot(Slot),
    /// The slot holds a cell, which holds the value.
    Cell(Slot),
    Global,
}

/// What is known about a variable's temporal dead zone (TDZ) at some point of the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TdzState {
    Initialized,
    Uninitialized,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub name: Atom,
    pub kind: VariableKind,
    pub location: Location,
    pub state: TdzState,
}

/// The objects that are searched for a name before its binding is used, each with whether it is a `with` object.
pub(super) type DynamicObjects = SmallVec<[(Slot, bool); 1]>;

struct LocalBinding {
    binding: Binding,
    usage: Usage,
    /// An index into [`Scopes::open`].
    scope: usize,
    shadowed: Option<usize>,
}

struct OpenScope {
    kind: ScopeKind,
    /// The register of the innermost scope that is allocated at run time.
    register: Reg,
    /// The number of slots, or 0 if this scope is not allocated.
    size: u32,
    /// The innermost `ScopeInfo` that belongs to this function.
    scope_info: Option<Arc<ScopeInfo>>,
    first_binding: usize,
    first_dynamic: usize,
    first_register: u16,
    first_temporary: u16,
}

pub(super) struct Scopes {
    open: Vec<OpenScope>,
    bindings: Vec<LocalBinding>,
    /// For each atom, its innermost binding.
    innermost: Vec<Option<usize>>,
    /// The dynamic objects of the open scopes, with the index of their scope.
    dynamic_objects: Vec<(usize, Slot, bool)>,
    /// A cache of the names that were resolved outside this function.
    outer_bindings: FxHashMap<Atom, (Binding, DynamicObjects)>,
    /// For each register, the name of its variable if that is ever reassigned.
    assigned: Vec<Option<Atom>>,
}

impl Scopes {
    pub fn new(atom_count: usize) -> Scopes {
        let (open, bindings, dynamic, assigned) = Default::default();
        Scopes {
            open,
            bindings,
            innermost: vec![None; atom_count],
            dynamic_objects: dynamic,
            outer_bindings: FxHashMap::default(),
            assigned,
        }
    }

    pub fn assigned_variable_in(&self, register: Reg) -> Option<Atom> {
        self.assigned.get(register.index()).copied().flatten()
    }

    fn record_register_variable(&mut self, register: Reg, name: Option<Atom>) {
        if name.is_some() && self.assigned.len() <= register.index() {
            self.assigned.resize(register.index() + 1, None);
        }
        if let Some(entry) = self.assigned.get_mut(register.index()) {
            *entry = name;
        }
    }
}

/// Lets the caller of `enter_scope_with` override where a variable is allocated.
#[derive(Clone, Copy)]
pub(super) enum AllocationHint {
    Automatic,
    /// Unless it is captured, it stays in this register.
    Register(Reg),
    /// A parameter that `arguments` can change.
    Aliased,
    /// A module variable, stored in a cell.
    Cell,
    /// Not in this scope at all: a global, or a `var` of a sloppy `eval`.
    External,
}

/// What a closure captures: the register of the run-time scope, and its static description.
#[derive(Clone)]
pub(super) struct Environment {
    pub register: Reg,
    pub chain: ScopeChain,
}

impl Compiler<'_> {
    pub(super) fn enter_scope(&mut self, scope: ScopeId) {
        self.enter_scope_with(scope, false, |_| AllocationHint::Automatic);
    }

    /// With `only_parameters`, parameters have a temporal dead zone.
    pub(super) fn enter_scope_with(
        &mut self,
        id: ScopeId,
        only_parameters: bool,
        allocation_hint: impl Fn(&Variable) -> AllocationHint,
    ) {
        let (scopes, atoms) = (&self.parsed.scopes, &self.parsed.atoms);
        let (kind, depth, first_unused_register) = (scopes[id].kind, self.scopes.open.len(), self.code.register_count);
        let mut open = OpenScope {
            kind,
            register: self.scope_register(),
            size: 0,
            scope_info: self.scopes.open.last().and_then(|parent| parent.scope_info.clone()),
            first_binding: self.scopes.bindings.len(),
            first_dynamic: self.scopes.dynamic_objects.len(),
            first_register: self.code.next_register,
            first_temporary: self.first_temporary,
        };
        let (mut saved, mut dynamic) = (FxHashMap::default(), None);
        for variable in scopes.iter_variables(id).map(|variable| &scopes[variable]) {
            let (Variable { name, kind: variable_kind, usage, .. }, allocation_hint) =
                (*variable, allocation_hint(variable));
            let initialized_at = self.get_tdz_end(variable, kind, only_parameters);
            let is_over_register_limit = self.code.next_register
                > if self.coroutine.is_some() { MAX_SUSPENDED_REGISTER } else { MAX_VARIABLE_REGISTER };
            let location = match allocation_hint {
                AllocationHint::External => continue,
                AllocationHint::Register(register) if !usage.has(Usage::CAPTURED) => Location::Register(register),
                AllocationHint::Automatic if !usage.has(Usage::CAPTURED) && !is_over_register_limit => {
                    Location::Register(self.allocate_temporary())
                }
                _ => {
                    if open.size == 0 {
                        let parent = std::mem::replace(&mut open.register, self.code.allocate_register());
                        self.emit(Instruction::NewScope { dst: open.register, parent, size: 0 });
                    }
                    let in_cell = matches!(allocation_hint, AllocationHint::Cell);
                    let can_change = usage.has(Usage::ASSIGNED) && !is_immutable(variable_kind);
                    let fixed = in_cell || !can_change && !matches!(allocation_hint, AllocationHint::Aliased);
                    let index = ScopeSlot(open.size);
                    open.size += if is_private_function(variable_kind) { 3 } else { 1 };
                    saved.insert(
                        atoms.bytes(name).into(),
                        VariableInfo { kind: variable_kind, slot: index, fixed, in_cell, initialized_at },
                    );
                    let slot = Slot { scope: open.register, depth: 0, index, fixed };
                    if matches!(name, Atom::WITH_OBJECT | Atom::VARIABLE_OBJECT) {
                        dynamic = Some(DynamicObject { slot: index, is_with: name == Atom::WITH_OBJECT });
                        self.scopes.dynamic_objects.push((depth, slot, name == Atom::WITH_OBJECT));
                    }
                    if in_cell { Location::Cell(slot) } else { Location::Slot(slot) }
                }
            };
            if let Location::Register(register) = location {
                self.scopes.record_register_variable(register, usage.has(Usage::ASSIGNED).then_some(name));
            }
            let state = match initialized_at {
                0 => TdzState::Initialized,
                NEVER => TdzState::Unknown,
                _ => TdzState::Uninitialized,
            };
            let shadowed = self.scopes.innermost[name.index()].replace(self.scopes.bindings.len());
            let binding = Binding { name, kind: variable_kind, location, state };
            self.scopes.bindings.push(LocalBinding { binding, usage, scope: depth, shadowed });
        }
        if open.size > 0 {
            if self.code.is_reachable()
                && let Some(Instruction::NewScope { size, .. }) = self.code.instructions.last_mut()
            {
                *size = open.size;
            }
            let parent = self.get_scope_chain(None);
            open.scope_info =
                Some(Arc::new(ScopeInfo { parent, variables: saved, allocated: true, dynamic, only_parameters }));
        }
        let first_binding = open.first_binding;
        self.scopes.open.push(open);
        self.first_temporary = self.code.next_register;
        for index in first_binding..self.scopes.bindings.len() {
            self.set_initial_value(self.scopes.bindings[index].binding, first_unused_register);
        }
    }

    /// Returns the source offset at which the TDZ of `variable` ends: 0 if it has none.
    fn get_tdz_end(&self, variable: &Variable, scope: ScopeKind, only_parameters: bool) -> u32 {
        match variable.kind {
            VariableKind::Let | VariableKind::Const if scope == ScopeKind::Switch => NEVER,
            VariableKind::Let | VariableKind::Const => variable.initialized_at,
            VariableKind::Parameter if only_parameters => variable.initialized_at,
            VariableKind::Import => NEVER,
            VariableKind::Implicit
                if variable.name == Atom::THIS && self.template.kind == FunctionKind::DerivedConstructor =>
            {
                NEVER
            }
            _ => 0,
        }
    }

    /// Slots already hold holes, and registers from `first_unused_register` on already hold undefined.
    fn set_initial_value(&mut self, binding: Binding, first_unused_register: u16) {
        let is_var = matches!(binding.kind, VariableKind::Var | VariableKind::HoistedVar);
        match binding.location {
            Location::Register(register) if binding.state == TdzState::Unknown => {
                self.code.load_literal(register, Literal::Hole)
            }
            Location::Register(register) if is_var && register.0 < first_unused_register => {
                self.code.load_literal(register, Literal::Undefined)
            }
            Location::Slot(slot) if is_var => self.store_slot(slot, self.undefined),
            Location::Slot(slot) if binding.name == Atom::VARIABLE_OBJECT => self.with_register_scope(|this| {
                let object = this.allocate_temporary();
                runtime!(this, object = NewVariableObject());
                this.store_slot(slot, object);
            }),
            _ => {}
        }
    }

    pub(super) fn leave_scope(&mut self) {
        let Some(open) = self.scopes.open.pop() else { return };
        while self.scopes.bindings.len() > open.first_binding
            && let Some(LocalBinding { binding, shadowed, .. }) = self.scopes.bindings.pop()
        {
            self.scopes.innermost[binding.name.index()] = shadowed;
            if let Location::Register(register) = binding.location {
                self.scopes.record_register_variable(register, None);
            }
        }
        self.scopes.dynamic_objects.truncate(open.first_dynamic);
        (self.code.next_register, self.first_temporary) = (open.first_register, open.first_temporary);
    }

    /// Gives the next iteration of a loop its own copy of the innermost scope.
    pub(super) fn clone_scope(&mut self) {
        if let Some(&OpenScope { register, size: size @ 1.., .. }) = self.scopes.open.last() {
            self.emit(Instruction::CloneScope { dst: register, scope: register, size });
        }
    }

    pub(super) fn scope_register(&self) -> Reg {
        self.scopes.open.last().map_or(Reg::SCOPE, |scope| scope.register)
    }

    fn get_scope_chain(&self, closure_offset: Option<u32>) -> ScopeChain {
        match self.scopes.open.last().and_then(|scope| scope.scope_info.clone()) {
            Some(scope) => ScopeChain { scope: Some(scope), closure_offset },
            None => self.template.chain.clone(),
        }
    }

    /// Returns the environment for a closure that is created after the code before `offset` has run.
    pub(super) fn get_environment(&self, offset: u32) -> Environment {
        Environment { register: self.scope_register(), chain: self.get_scope_chain(Some(offset)) }
    }

    /// Creates an auxiliary scope of `size` slots that only some closures capture. A name without a slot shadows any
    /// outer variable of that name.
    pub(super) fn create_auxiliary_environment(
        &mut self,
        offset: u32,
        names: &[(Atom, Option<ScopeSlot>)],
        size: u32,
    ) -> Environment {
        let Environment { mut register, chain: parent } = self.get_environment(offset);
        if size > 0 {
            let parent = std::mem::replace(&mut register, self.code.allocate_register());
            self.emit(Instruction::NewScope { dst: register, parent, size });
        }
        let variables = names.iter().map(|&(name, slot)| {
            // The kind `Var` marks a name that has no slot.
            let kind = if slot.is_some() { VariableKind::Implicit } else { VariableKind::Var };
            let slot = slot.unwrap_or(ScopeSlot(0));
            (
                self.parsed.atoms.bytes(name).into(),
                VariableInfo { kind, slot, fixed: true, in_cell: false, initialized_at: 0 },
            )
        });
        let scope = ScopeInfo {
            parent,
            variables: variables.collect(),
            allocated: size > 0,
            dynamic: None,
            only_parameters: false,
        };
        Environment { register, chain: ScopeChain { scope: Some(Arc::new(scope)), closure_offset: None } }
    }

    /// Returns the binding of `name` in this function, and its usage.
    pub(super) fn lookup_local(&self, name: Atom) -> Option<(Binding, Usage)> {
        self.scopes.innermost[name.index()]
            .map(|index| (self.scopes.bindings[index].binding, self.scopes.bindings[index].usage))
    }

    /// Returns the binding that the innermost binding of `name` shadows, if it is in the immediately enclosing scope.
    pub(super) fn lookup_shadowed_local(&self, name: Atom) -> Option<Binding> {
        let inner = &self.scopes.bindings[self.scopes.innermost[name.index()]?];
        Some(&self.scopes.bindings[inner.shadowed?]).filter(|outer| outer.scope + 1 == inner.scope).map(|it| it.binding)
    }

    /// Returns the binding of `name` in a declaration scope of this function, even if it is shadowed.
    pub(super) fn lookup_local_var(&self, name: Atom) -> Option<Binding> {
        let indices =
            std::iter::successors(self.scopes.innermost[name.index()], |&it| self.scopes.bindings[it].shadowed);
        let mut locals = indices.map(|index| &self.scopes.bindings[index]);
        locals.find(|local| self.scopes.open[local.scope].kind.is_declaration_scope()).map(|local| local.binding)
    }

    /// Records that `name` is initialized from here on. Does nothing in a `switch`, where a jump may skip the
    /// declaration.
    pub(super) fn end_tdz(&mut self, name: Atom) {
        if let Some(index) = self.scopes.innermost[name.index()]
            && self.scopes.open[self.scopes.bindings[index].scope].kind != ScopeKind::Switch
        {
            self.scopes.bindings[index].binding.state = TdzState::Initialized;
        }
    }

    #[inline]
    pub(super) fn resolve_name(&mut self, name: Atom) -> (Binding, DynamicObjects) {
        let (binding, outer_objects, first_scope) = match self.scopes.innermost[name.index()] {
            Some(index) => {
                let LocalBinding { binding, scope, .. } = self.scopes.bindings[index];
                // In `(function f() { eval("var f") })`, the new variable shadows the function's name.
                (binding, DynamicObjects::new(), scope + usize::from(binding.kind != VariableKind::FunctionName))
            }
            None => {
                let (binding, objects) = self.resolve_outer_name(name);
                (binding, objects, 0)
            }
        };
        if self.scopes.dynamic_objects.is_empty() {
            return (binding, outer_objects);
        }
        let inner = self.scopes.dynamic_objects.iter().rev().take_while(|&&(scope, ..)| scope >= first_scope);
        (binding, inner.map(|&(_, slot, is_with)| (slot, is_with)).chain(outer_objects).collect())
    }

    fn resolve_outer_name(&mut self, name: Atom) -> (Binding, DynamicObjects) {
        if let Some(cached) = self.scopes.outer_bindings.get(&name) {
            return cached.clone();
        }
        let found = self.search_scope_chain(name, self.parsed.atoms.bytes(name));
        self.scopes.outer_bindings.insert(name, found.clone());
        found
    }

    pub(super) fn search_scope_chain(&mut self, name: Atom, name_bytes: &[u8]) -> (Binding, DynamicObjects) {
        let mut objects = DynamicObjects::new();
        for entry in self.template.chain.entries() {
            let variable = entry.scope.variables.get(name_bytes);
            if let Some(object) = entry.scope.dynamic
                && variable.is_none_or(|it| it.kind == VariableKind::FunctionName)
            {
                objects.push((self.get_outer_slot(&entry, object.slot, true), object.is_with));
            }
            if let Some(variable) = variable {
                return (self.get_outer_binding(name, &entry, variable), objects);
            }
        }
        (Binding { name, kind: VariableKind::Var, location: Location::Global, state: TdzState::Initialized }, objects)
    }

    pub(super) fn get_outer_binding(
        &mut self,
        name: Atom,
        entry: &ScopeChainEntry,
        variable: &VariableInfo,
    ) -> Binding {
        let slot = self.get_outer_slot(entry, variable.slot, variable.fixed);
        let location = if variable.in_cell { Location::Cell(slot) } else { Location::Slot(slot) };
        let state =
            if entry.closure_offset >= variable.initialized_at { TdzState::Initialized } else { TdzState::Unknown };
        Binding { name, kind: variable.kind, location, state }
    }

    pub(super) fn get_outer_slot(&mut self, entry: &ScopeChainEntry, index: ScopeSlot, fixed: bool) -> Slot {
        let depth = u16::try_from(entry.depth).unwrap_or_else(|_| {
            self.report_error(CompileError::TooLarge("Scopes nest too deeply"));
            0
        });
        Slot { scope: Reg::SCOPE, depth, index, fixed }
    }

    pub(super) fn load_slot(&mut self, dst: Reg, slot: Slot) {
        self.emit(Instruction::LoadScope {
            dst,
            scope: slot.scope,
            depth: slot.depth,
            slot: slot.index,
            fixed: slot.fixed,
        });
    }

    pub(super) fn store_slot(&mut self, slot: Slot, value: Reg) {
        self.emit(Instruction::StoreScope { scope: slot.scope, value, depth: slot.depth, slot: slot.index });
    }
}

pub(super) fn is_immutable(kind: VariableKind) -> bool {
    is_private_function(kind)
        || matches!(
            kind,
            VariableKind::Const
                | VariableKind::Import
                | VariableKind::FunctionName
                | VariableKind::Implicit
                | VariableKind::PrivateField
        )
}

pub(super) fn is_private_function(kind: VariableKind) -> bool {
    matches!(kind, VariableKind::PrivateMethod { .. } | VariableKind::PrivateAccessorPair)
}
