//! Lowering of calls to JavaScript and to Rust helpers.
//!
//! After a call, one unsigned comparison `result <= code word` detects both an exception and a lazy deopt: a call that
//! throws returns zero, and the code word changes from zero to all ones when the code is invalidated.

use propfan_codegen::graph::Node;
use propfan_codegen::machine::{self, Alias, AliasSet, Call, CallSiteId, Convention, MemType};
use propfan_vm::{Value, layout};

use super::{DeoptReason, Lowering, MachineNode};
use crate::ir::{CallInfo, ForInMode, GenericKind, Op, Parameter, SiteId, class};
use crate::runtime::helpers;

/// A call that returns a word, and records the stack pointer in the context for stack walks.
fn call_descriptor(convention: Convention, writes: AliasSet) -> Call {
    Call::new(convention, Some(machine::Repr::I64))
        .with_exit_frame(layout::EXIT_STACK_POINTER as i32)
        .with_writes(writes)
}

impl Lowering<'_> {
    fn call_with_context(&mut self, call: Call, target: MachineNode, arguments: &[MachineNode]) -> MachineNode {
        let cx = self.m.pinned();
        self.m.call(call, target, &[&[cx], arguments].concat())
    }

    /// Calls `helper` with a convention that preserves all registers, so that a cold call causes no spills on the hot
    /// path.
    pub(super) fn call_preserving(
        &mut self,
        helper: *const (),
        arguments: &[MachineNode],
        writes: AliasSet,
    ) -> MachineNode {
        self.call_preserving_at(helper, arguments, writes, None)
    }

    /// Like [`Self::call_preserving`], with the `site` that stack traces show.
    pub(super) fn call_preserving_at(
        &mut self,
        helper: *const (),
        arguments: &[MachineNode],
        writes: AliasSet,
        site: Option<SiteId>,
    ) -> MachineNode {
        let (target, site) = (self.m.u64(helper as u64), site.map(|site| CallSiteId::new(site.index())));
        self.call_with_context(Call { site, ..call_descriptor(Convention::HostPreserving, writes) }, target, arguments)
    }

    /// Like [`Self::call_preserving`], but only if `condition` holds, and without a result.
    pub(super) fn call_if(
        &mut self,
        condition: MachineNode,
        helper: *const (),
        arguments: &[MachineNode],
        writes: AliasSet,
    ) {
        let (cx, target) = (self.m.pinned(), self.m.u64(helper as u64));
        self.m.call_if(
            condition,
            Call { result: None, ..call_descriptor(Convention::HostPreserving, writes) },
            target,
            &[&[cx], arguments].concat(),
        );
    }

    /// Calls `helper` with the context and `arguments`. `info` identifies the call site for stack traces.
    pub(super) fn call_helper(
        &mut self,
        helper: *const (),
        arguments: &[MachineNode],
        writes: AliasSet,
        info: Option<CallInfo>,
    ) -> MachineNode {
        let (target, site) = (self.m.u64(helper as u64), info.map(|info| CallSiteId::new(info.site.index())));
        self.call_with_context(Call { site, ..call_descriptor(Convention::Host, writes) }, target, arguments)
    }

    /// Calls a `helper` that runs no script. If it returns zero, the code deoptimizes and the interpreter executes the
    /// whole instruction.
    pub(super) fn call_or_deoptimize(
        &mut self,
        helper: *const (),
        arguments: &[MachineNode],
        writes: AliasSet,
    ) -> MachineNode {
        let result = self.call_helper(helper, arguments, writes.with(class::COLLECTOR), None);
        let failed = self.m.is_zero(result);
        self.deoptimize_if(failed, DeoptReason::CheckFailed("the fast path does not apply"));
        result
    }

    /// Deoptimizes if the code was invalidated during the call, or if the call threw and has no catch edge. Returns
    /// `result`.
    fn check_call_result(&mut self, result: MachineNode, info: CallInfo) -> MachineNode {
        let ((exit, state), word) = (self.add_deopt_exit(DeoptReason::AfterCall), self.m.code_word());
        let must_deopt =
            if info.has_catch_edge { self.m.is_nonzero(word) } else { self.m.below_or_equal(result, word) };
        let state = self.m.frame_state(&[state, result]);
        self.m.deopt_if(must_deopt, exit, state);
        result
    }

    /// The current node's inputs from position `start`, without its frame state.
    fn inputs_from(&self, start: usize) -> Vec<Node> {
        (start..self.js_graph.graph.input_count(self.current_node) - 1).map(|position| self.input(position)).collect()
    }

    /// Stores `values` to the outgoing argument area of the frame, and returns their address and count.
    fn store_outgoing_arguments(&mut self, values: &[Node]) -> [MachineNode; 2] {
        let slot = *self.outgoing_arguments.get_or_insert_with(|| self.m.stack_slot(8));
        self.m.grow_stack_slot(slot, values.len() as u32 * 8);
        let address = self.m.slot_address(slot);
        for (index, &value) in values.iter().enumerate() {
            let value = self.use_tagged(value);
            self.m.store(MemType::I64, (address, index as i32 * 8), value, class::ARGUMENTS);
        }
        [address, self.m.i64(values.len() as i64)]
    }

    /// The address and the count of this function's actual arguments, without the first `skip`.
    fn own_arguments(&mut self, skip: u16) -> [MachineNode; 2] {
        let [values, count] = [Parameter::Arguments, Parameter::ArgumentCount].map(|it| self.parameter(it));
        let skip_count = self.m.i64(skip.into());
        let too_few = self.m.below(count, skip_count);
        let skipped = if skip == 0 { skip_count } else { self.m.select(too_few, count, skip_count) };
        let bytes = self.m.shl_immediate(skipped, 3);
        [self.m.add(values, bytes), self.m.sub(count, skipped)]
    }

    fn call_construct(&mut self, info: CallInfo, list: [MachineNode; 2]) -> MachineNode {
        let arguments = [self.tagged_operands(), list].concat();
        let result = self.call_helper(helpers::construct as *const (), &arguments, AliasSet::ALL, Some(info));
        self.check_call_result(result, info)
    }

    /// Calls the entry point in the current node's second input, with its first input as the callee and its third as
    /// `this`.
    fn call_entry(
        &mut self,
        info: CallInfo,
        [arguments, count]: [MachineNode; 2],
        new_target: MachineNode,
    ) -> MachineNode {
        let [callee, holder, this] = [0, 1, 2].map(|position| self.use_tagged(self.input(position)));
        let entry = self.m.load(MemType::I64, (holder, layout::CODE_ENTRY as i32), Alias::Any);
        let call = call_descriptor(Convention::Generated, AliasSet::ALL).with_site(CallSiteId::new(info.site.index()));
        let result = self.call_with_context(call, entry, &[callee, this, arguments, count, new_target]);
        self.check_call_result(result, info)
    }

    /// Calls a `helper` that takes the code and the instruction of the site in `info`, followed by up to three `words`.
    fn call_for_site(&mut self, helper: *const (), info: CallInfo, words: &[MachineNode]) -> MachineNode {
        let site = self.js_graph.sites[info.site];
        let mut arguments = vec![self.m.u64(self.js_graph.frames[site.frame].code as u64), self.m.u64(site.op as u64)];
        arguments.extend_from_slice(words);
        arguments.resize(5, self.m.u64(Value::UNDEFINED.bits()));
        let writes = self.js_graph.op(self.current_node).writes().with(class::COLLECTOR);
        let result = self.call_helper(helper, &arguments, writes, Some(info));
        self.check_call_result(result, info)
    }

    /// Calls `helper` for the site in `info`, with the current node's inputs as tagged values.
    fn call_slow_path(&mut self, helper: *const (), info: CallInfo) -> MachineNode {
        let words: Vec<_> = self.inputs_from(0).into_iter().map(|input| self.use_tagged(input)).collect();
        self.call_for_site(helper, info, &words)
    }

    /// Emits `fast_path`, which may jump to the given label to call `helper` instead, and merges the two results.
    fn with_slow_path(
        &mut self,
        helper: *const (),
        info: CallInfo,
        fast_path: impl FnOnce(&mut Self, machine::Label) -> MachineNode,
    ) -> MachineNode {
        let (slow, done) = (self.m.deferred_label(&[]), self.m.label(&[machine::Repr::I64]));
        let value = fast_path(self, slow);
        self.m.jump(done, &[value]);
        self.m.switch_to(slow);
        let value = self.call_slow_path(helper, info);
        self.m.jump(done, &[value]);
        self.m.bind::<1>(done)[0]
    }

    /// Lowers `op` if it is a call or a for-in operator that may call. Returns `None` otherwise.
    pub(super) fn lower_call(&mut self, op: Op) -> Option<MachineNode> {
        let generic_helper = helpers::execute_generic as *const ();
        Some(match op {
            Op::Call(info) => {
                let (list, new_target) =
                    (self.store_outgoing_arguments(&self.inputs_from(4)), self.use_tagged(self.input(3)));
                self.call_entry(info, list, new_target)
            }
            Op::CallForwarding(info, skip) => {
                let (list, undefined) = (self.own_arguments(skip), self.undefined());
                self.call_entry(info, list, undefined)
            }
            Op::Construct(info) => {
                let list = self.store_outgoing_arguments(&self.inputs_from(2));
                self.call_construct(info, list)
            }
            Op::ConstructForwarding(info, skip) => {
                let list = self.own_arguments(skip);
                self.call_construct(info, list)
            }
            Op::Generic(info, generic_kind) | Op::CallRuntimeNoSideEffects(info, generic_kind) => match generic_kind {
                GenericKind::None => self.call_slow_path(generic_helper, info),
                GenericKind::MegamorphicLoad => {
                    self.with_slow_path(helpers::megamorphic_load_miss as *const (), info, Self::lower_megamorphic_load)
                }
                GenericKind::MegamorphicPrivateLoad => self.with_slow_path(
                    helpers::private_load_miss as *const (),
                    info,
                    Self::lower_megamorphic_private_load,
                ),
                GenericKind::MegamorphicStore => self.with_slow_path(
                    helpers::megamorphic_store_miss as *const (),
                    info,
                    Self::lower_megamorphic_store,
                ),
                GenericKind::MegamorphicHas => {
                    self.with_slow_path(helpers::megamorphic_has_miss as *const (), info, Self::lower_megamorphic_has)
                }
                GenericKind::OwnArguments => self.call_slow_path(helpers::execute_generic_with_list as *const (), info),
                GenericKind::ValueList | GenericKind::Runtime => {
                    let helper = if generic_kind == GenericKind::ValueList {
                        helpers::execute_generic_with_list as *const ()
                    } else {
                        helpers::execute_runtime_function as *const ()
                    };
                    let list = self.store_outgoing_arguments(&self.inputs_from(0));
                    self.call_for_site(helper, info, &list)
                }
            },
            Op::ForInFilter(info) => self.call_slow_path(helpers::for_in_filter as *const (), info),
            // These four remain only if typed lowering is disabled.
            Op::ForInPrepare(_, ForInMode::UseEnumCache) => self.lower_memory(Op::LoadEnumCache)?,
            Op::ForInPrepare(info, ForInMode::Generic) => self.call_slow_path(generic_helper, info),
            Op::ForInNext(_, ForInMode::UseEnumCache) => {
                self.lower_memory(Op::CheckEnumCache);
                self.load_key(1)
            }
            Op::ForInNext(info, ForInMode::Generic) => {
                let arguments = [self.use_tagged(self.input(0)), self.load_key(1)];
                self.call_for_site(helpers::for_in_filter as *const (), info, &arguments)
            }
            _ => return None,
        })
    }
}
