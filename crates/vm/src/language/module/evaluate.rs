//! Runs a linked graph, dependencies first, with cycles and top-level `await`.
//! <https://tc39.es/ecma262/#sec-moduleevaluation>

use std::cell::Cell;

use propfan_bytecode::{ResumeMode, SuspendKind};

use super::{Module, Status};
use crate::language::generator::resume;
use crate::language::{Promise, Settlement, downcast_operand};
use crate::{Boxed, Completion, Context, Field, Native, Trace, Value, keep_alive};

#[derive(Default, Trace)]
pub(super) struct Evaluation {
    /// The lowest index in the depth-first search's stack that the module can reach.
    dfs_ancestor_index: Cell<usize>,
    cycle_root: Field<Option<Boxed<Module>>>,
    error: Field<Option<Value>>,
    /// While the module waits or runs asynchronously: its position in the order of asynchronous evaluation.
    async_order: Cell<Option<u64>>,
    pending_dependencies: Cell<usize>,
    promise: Field<Option<Native<Promise>>>,
}

impl Boxed<Module> {
    fn cycle_root(self) -> Boxed<Module> {
        self.evaluation.cycle_root.get().unwrap_or(self)
    }

    fn has_await(self) -> bool {
        self.code.is_some_and(|code| code.template().suspend_kind == SuspendKind::Async)
    }

    fn execute(self, cx: &Context) -> Completion {
        if self.code.is_none() {
            return self.execute_deferred(cx).map(|()| Value::UNDEFINED);
        }
        if self.has_unchecked_imports.get() {
            self.check_imports(cx, |_, _| {})?;
        }
        let frame = self.frame.get().expect("a module is linked before it is evaluated");
        self.frame.set(self, None);
        resume(cx, frame, Value::UNDEFINED, ResumeMode::Next)
    }

    pub(super) fn evaluate(self, cx: &Context) -> Completion<Native<Promise>> {
        let module = self.cycle_root();
        if let Some(promise) = module.evaluation.promise.get() {
            return Ok(promise);
        }
        let (promise, mut stack) = (Promise::new(cx), Vec::new());
        module.evaluation.promise.set(module, Some(promise));
        if module.evaluate_inner(cx, &mut stack).is_err() {
            // A terminated module is failed too, so that it is never entered twice.
            let error = cx
                .catch()
                .unwrap_or_else(|_| cx.new_error(crate::Intrinsic::Error, &"The module was terminated").into());
            stack.into_iter().for_each(|unfinished| unfinished.mark_evaluated(Some(error)));
            promise.reject(cx, error);
            cx.poll()?;
        } else if module.status.get() == Status::Evaluated {
            promise.resolve(cx, Value::UNDEFINED)?;
        }
        // The collector does not see `stack`, whose modules are dependencies of `module`.
        keep_alive(&module);
        Ok(promise)
    }

    fn mark_evaluated(self, error: Option<Value>) {
        self.status.set(Status::Evaluated);
        self.evaluation.error.set(self, error);
        self.evaluation.async_order.set(None);
    }

    fn rethrow_error(self, cx: &Context) -> Completion<()> {
        self.evaluation.error.get().map_or(Ok(()), |error| cx.throw(error))
    }

    /// InnerModuleEvaluation: a depth-first search that completes each strongly connected component at its root.
    fn evaluate_inner(self, cx: &Context, stack: &mut Vec<Boxed<Module>>) -> Completion<()> {
        if self.status.get() >= Status::Evaluating {
            return self.rethrow_error(cx);
        }
        cx.check_stack()?;
        let (position, state) = (stack.len(), &self.data().evaluation);
        self.status.set(Status::Evaluating);
        state.dfs_ancestor_index.set(position);
        stack.push(self);
        for mut dependency in self.loaded_dependencies() {
            dependency.evaluate_inner(cx, stack)?;
            if dependency.status.get() == Status::Evaluating {
                state.dfs_ancestor_index.update(|lowest| lowest.min(dependency.evaluation.dfs_ancestor_index.get()));
            } else {
                dependency = dependency.cycle_root();
                dependency.rethrow_error(cx)?;
            }
            if dependency.evaluation.async_order.get().is_some() {
                state.pending_dependencies.update(|count| count + 1);
                dependency.update(|module| &module.async_parents, |parents| parents.push(self));
            }
        }
        if state.pending_dependencies.get() > 0 || self.has_await() {
            let counter = &cx.modules.async_order;
            state.async_order.set(Some(counter.replace(counter.get() + 1)));
            if state.pending_dependencies.get() == 0 {
                self.execute_async(cx)?;
            }
        } else {
            self.execute(cx)?;
        }
        if state.dfs_ancestor_index.get() == position {
            for member in stack.drain(position..) {
                let is_async = member.evaluation.async_order.get().is_some();
                member.status.set(if is_async { Status::EvaluatingAsync } else { Status::Evaluated });
                member.evaluation.cycle_root.set(member, Some(self));
            }
        }
        Ok(())
    }

    fn execute_async(self, cx: &Context) -> Completion<()> {
        fn on_settled(cx: &Context, [module, ..]: [Value; 3], outcome: Settlement) -> Completion<()> {
            let module: Boxed<Module> = downcast_operand(module);
            match outcome {
                Ok(_) if module.status.get() == Status::Evaluated => {}
                Ok(_) => module.fulfill(cx)?,
                Err(error) => module.reject(cx, error),
            }
            Ok(())
        }
        downcast_operand::<Native<Promise>>(self.execute(cx)?).add_reaction(cx, on_settled, [self.into(); 3]);
        Ok(())
    }

    fn mark_fulfilled(self, cx: &Context) -> Completion<()> {
        self.mark_evaluated(None);
        self.evaluation.promise.get().map_or(Ok(()), |promise| promise.resolve(cx, Value::UNDEFINED))
    }

    /// AsyncModuleExecutionFulfilled.
    fn fulfill(self, cx: &Context) -> Completion<()> {
        self.mark_fulfilled(cx)?;
        let (mut ready, mut finishing) = (Vec::new(), vec![self]);
        while let Some(module) = finishing.pop() {
            for &parent in module.async_parents.borrow().iter() {
                let pending = &parent.evaluation.pending_dependencies;
                let has_failed =
                    parent.status.get() == Status::Evaluated || parent.cycle_root().evaluation.error.get().is_some();
                if !has_failed && pending.replace(pending.get() - 1) == 1 {
                    ready.push(parent);
                    finishing.extend((!parent.has_await()).then_some(parent));
                }
            }
        }
        ready.sort_by_key(|module| module.evaluation.async_order.get());
        for module in ready {
            if module.status.get() == Status::Evaluated {
                continue;
            }
            let started = if module.has_await() {
                module.execute_async(cx)
            } else {
                module.execute(cx).and_then(|_| module.mark_fulfilled(cx))
            };
            if started.is_err() {
                module.reject(cx, cx.catch()?);
            }
        }
        // The collector does not see `ready`, whose modules are ancestors of `self`.
        keep_alive(&self);
        Ok(())
    }

    /// AsyncModuleExecutionRejected.
    fn reject(self, cx: &Context, error: Value) {
        let mut failing = vec![self];
        while let Some(module) = failing.pop() {
            if module.status.get() != Status::Evaluated {
                module.mark_evaluated(Some(error));
                if let Some(promise) = module.evaluation.promise.get() {
                    promise.reject(cx, error);
                }
                failing.extend(module.async_parents.borrow().iter().rev());
            }
        }
        // The collector does not see `failing`, whose modules are ancestors of `self`.
        keep_alive(&self);
    }
}
