//! Snapshots of small functions after each machine pass, and after emission.

use expect_test::{Expect, expect};
use propfan_codegen::graph::Node;
use propfan_codegen::machine::*;
use propfan_codegen::{CompiledCode, Features, Options, compile};

use crate::support::options;

fn compile_with_dumps(b: Builder) -> CompiledCode {
    compile(b.finish(), &Options { dump: true, features: Features::BASELINE, ..options() }).unwrap()
}

fn check_after(pass: &str, b: Builder, expected: Expect) {
    let code = compile_with_dumps(b);
    let dump = &code.passes.iter().find(|report| report.name == pass).unwrap().dump;
    let up_to_return = dump.split_inclusive("ret\n").next().unwrap();
    expected.assert_eq(up_to_return);
}

/// Like [`check_after`], and also asserts that the graph after `pass` is the graph before it.
fn check_unchanged_by(pass: &str, b: Builder, expected: Expect) {
    let passes = compile_with_dumps(b).passes;
    let index = passes.iter().position(|report| report.name == pass).unwrap();
    assert_eq!(passes[index - 1].dump, passes[index].dump, "{pass} changed the graph");
    expected.assert_eq(&passes[index].dump);
}

/// Merges the constants `inputs` in a phi, and branches on whether the phi plus 1 is 8.
fn branch_on_phi_of(inputs: [i32; 2]) -> Builder {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32]);
    let (selector, [first, second]) = (b.parameter(0), inputs.map(|input| b.i32(input)));
    let (merge, taken) = (b.label(&[Repr::I32]), b.label(&[]));
    b.jump_if(selector, merge, &[first], Likelihood::Even);
    b.jump(merge, &[second]);
    let [phi] = b.bind(merge);
    let sum = b.add_immediate(phi, 1);
    let is_eight = b.compare_immediate(Condition::Equal, sum, 8);
    b.jump_if(is_eight, taken, &[], Likelihood::Even);
    b.ret(Some(selector));
    b.switch_to(taken);
    b.ret(Some(sum));
    b
}

#[test]
fn reduce_folds_the_users_of_a_redundant_phi_and_resolves_their_branch() {
    check_after(
        "machine-reduce",
        branch_on_phi_of([7, 7]),
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = I32 8
          Branch v0 -> b1, b2
        b1:
          Jump -> b3
        b2:
          Jump -> b3
        b3 <- b1, b2:
          Jump -> b4
        b4:
          Jump -> b5
        b5:
          Return v1
    "#]],
    );
}

#[test]
fn reduce_keeps_a_branch_on_a_phi_of_different_constants() {
    check_unchanged_by(
        "machine-reduce",
        branch_on_phi_of([7, 9]),
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = I32 7
          v2 = I32 9
          v3 = I32 1
          v4 = I32 8
          Branch v0 -> b1, b2
        b1:
          Jump -> b3
        b2:
          Jump -> b3
        b3 <- b1, b2:
          v5 = Phi.I32 v1, v2
          v6 = Add.I32 v5, v3
          v7 = Equal.I32 v6, v4
          Branch v7 -> b4, b6
        b4:
          Jump -> b5
        b5:
          Return v6
        b6:
          Return v0
    "#]],
    );
}

#[test]
fn redundancy_keeps_loads_of_any_class_and_loads_after_a_call() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I64]);
    let (object, callee) = (b.parameter(0), b.parameter(1));
    let [first_any, second_any] = [(); 2].map(|()| b.load(MemType::I32, (object, 0), Alias::Any));
    let before_call = b.load(MemType::I32, (object, 4), Alias::Class(1));
    b.call(Call::new(Convention::Host, None), callee, &[]);
    let after_call = b.load(MemType::I32, (object, 4), Alias::Class(1));
    let sum = [first_any, second_any, before_call, after_call].into_iter().reduce(|sum, value| b.add(sum, value));
    b.ret(sum);
    check_unchanged_by(
        "machine-redundancy",
        b,
        expect![[r#"
        b0:
          v0 = Parameter.I64[0]
          v1 = Load.I32[+0] v0
          v2 = Load.I32[+0] v0
          v3 = Load.I32[+4 class1] v0
          v4 = Parameter.I64[1]
          Call.Host v4
          v5 = Load.I32[+4 class1] v0
          v6 = Add.I32 v1, v2
          v7 = Add.I32 v6, v3
          v8 = Add.I32 v7, v5
          Return v8
    "#]],
    );
}

#[test]
fn redundancy_repeats_a_load_and_its_guard_only_after_a_write_to_their_class() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I64]);
    let (object, other, state) = (b.parameter(0), b.parameter(1), b.frame_state(&[]));
    for written in [2, 1, 2] {
        let shape = b.load(MemType::I32, (object, 0), Alias::Class(1));
        let matches = b.compare_immediate(Condition::Equal, shape, 7);
        b.deopt_unless(matches, DeoptExitId::new(0), state);
        b.store(MemType::I64, (other, 0), object, Alias::Class(written));
    }
    b.ret(None);
    check_after(
        "machine-redundancy",
        b,
        expect![[r#"
            b0:
              v0 = Parameter.I64[0]
              v1 = Load.I32[+0 class1] v0
              v2 = I32 7
              v3 = Equal.I32 v1, v2
              v4 = StateValues
              DeoptUnless(exit0) v3, v4
              v5 = Parameter.I64[1]
              Store.I64[+0 class2] v0, v5
              Store.I64[+0 class1] v0, v5
              v6 = Load.I32[+0 class1] v0
              v7 = Equal.I32 v6, v2
              DeoptUnless(exit0) v7, v4
              Store.I64[+0 class2] v0, v5
              Return
        "#]],
    );
}

#[test]
fn thread_jumps_branches_directly_from_the_predecessors_of_a_merged_condition() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I32]);
    let ([first, second], zero) = ([0, 1].map(|index| b.parameter(index)), b.i32(0));
    let (both, yes) = (b.label(&[Repr::I32]), b.label(&[]));
    b.jump_unless(first, both, &[zero], Likelihood::Even);
    b.jump(both, &[second]);
    let [condition] = b.bind(both);
    b.jump_if(condition, yes, &[], Likelihood::Even);
    b.ret(Some(first));
    b.switch_to(yes);
    b.ret(Some(second));
    check_after(
        "schedule",
        b,
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = Parameter.I32[1]
          v2 = I32 0
          v3 = Equal.I32 v0, v2
          Branch v3 -> b1, b2
        b1:
          Jump -> b5
        b2:
          Branch v1 -> b3, b4
        b3:
          Return v1
        b4:
          Jump -> b5
        b5 <- b4, b1:
          Return v0
    "#]],
    );
}

#[test]
fn thread_jumps_keeps_a_merge_whose_phi_has_another_use() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I32]);
    let ([first, second], zero) = ([0, 1].map(|index| b.parameter(index)), b.i32(0));
    let [short_circuit, evaluate_second, if_true, if_false] = [(); 4].map(|()| b.label(&[]));
    let merge = b.label(&[Repr::I32]);
    b.branch(first, evaluate_second, short_circuit, Likelihood::Even);
    for (label, value) in [(short_circuit, zero), (evaluate_second, second)] {
        b.switch_to(label);
        b.jump(merge, &[value]);
    }
    let [condition] = b.bind(merge);
    b.branch(condition, if_true, if_false, Likelihood::Even);
    for (label, value) in [(if_true, condition), (if_false, first)] {
        b.switch_to(label);
        b.ret(Some(value));
    }
    check_unchanged_by(
        "thread-jumps",
        b,
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = Parameter.I32[1]
          v2 = I32 0
          Branch v0 -> b1, b2
        b1:
          Jump -> b3
        b2:
          Jump -> b3
        b3 <- b2, b1:
          v3 = Phi.I32 v2, v1
          Branch v3 -> b4, b5
        b4:
          Return v3
        b5:
          Return v0
    "#]],
    );
}

/// Branches on `(left < right) & second`, where `build_second` makes `second` from the two parameters.
fn branch_on_conjunction(build_second: fn(&mut Builder, Node, Node) -> Node) -> Builder {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I32]);
    let ([left, right], [if_true, if_false]) = ([0, 1].map(|index| b.parameter(index)), [(); 2].map(|()| b.label(&[])));
    let (first, second) = (b.less(left, right), build_second(&mut b, left, right));
    let conjunction = b.and(first, second);
    b.branch(conjunction, if_true, if_false, Likelihood::Even);
    for (label, value) in [(if_true, left), (if_false, right)] {
        b.switch_to(label);
        b.ret(Some(value));
    }
    b
}

#[test]
fn split_conditions_makes_two_branches_of_a_conjunction_of_comparisons() {
    check_after(
        "split-conditions",
        branch_on_conjunction(Builder::below),
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = Parameter.I32[1]
          v2 = Less.I32 v0, v1
          Branch v2 -> b1, b4
        b1:
          v3 = Below.I32 v0, v1
          Branch v3 -> b2, b4
        b2:
          Jump -> b3
        b3:
          Return v0
        b4 <- b0, b1:
          Jump -> b5
        b5:
          Return v1
    "#]],
    );
}

/// `1 & 2` is zero although both operands are true, so two branches would give the wrong result.
#[test]
fn split_conditions_keeps_a_bitwise_and_with_an_arbitrary_integer() {
    check_unchanged_by(
        "split-conditions",
        branch_on_conjunction(Builder::xor),
        expect![[r#"
        b0:
          v0 = Parameter.I32[0]
          v1 = Parameter.I32[1]
          v2 = Less.I32 v0, v1
          v3 = Xor.I32 v0, v1
          v4 = And.I32 v2, v3
          Branch v4 -> b1, b2
        b1:
          Return v0
        b2:
          Return v1
    "#]],
    );
}

/// The snapshot for the target that the tests run on.
fn on_target(x64: Expect, a64: Expect) -> Expect {
    if cfg!(target_arch = "x86_64") { x64 } else { a64 }
}

#[test]
fn a_disjunction_becomes_two_branches_and_a_subtraction_sets_the_flags() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I32]);
    let ([left, right], yes) = ([0, 1].map(|index| b.parameter(index)), b.deferred_label(&[]));
    let predecessor = b.add_immediate(left, -1);
    let (first, second) = (b.is_zero(predecessor), b.less(right, predecessor));
    let either = b.or(first, second);
    b.jump_if(either, yes, &[], Likelihood::Unlikely);
    b.ret(Some(predecessor));
    b.switch_to(yes);
    b.trap();
    check_after(
        "emit",
        b,
        on_target(
            expect![[r#"
        0000  push rbp
        0001  mov rbp, rsp
        0004  add edi, 0xffffffff
        0007  je short 0x12
        0009  cmp esi, edi
        000b  jl short 0x12
        000d  mov rax, rdi
        0010  leave
        0011  ret
    "#]],
            expect![[r#"
                0000  stp x29, x30, [sp, #-0x10]!
                0004  mov x29, sp
                0008  sub w0, w0, #0x1
                000c  cbz w0, $+0x18
                0010  cmp w1, w0
                0014  b.lt $+0x10
                0018  mov sp, x29
                001c  ldp x29, x30, [sp], #0x10
                0020  ret
            "#]],
        ),
    );
}

#[test]
fn a_guarded_array_sum_is_a_tight_loop() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I32]);
    let (array, count, zero) = (b.parameter(0), b.parameter(1), b.i32(0));
    let (head, done) = (b.label(&[Repr::I32; 2]), b.label(&[]));
    b.jump(head, &[zero, zero]);
    let [index, sum] = b.bind(head);
    let (state, more) = (b.frame_state(&[array, index, sum]), b.less(index, count));
    b.jump_unless(more, done, &[], Likelihood::Even);
    let flags = b.load(MemType::U8, (array, 7), Alias::Any);
    let frozen = b.and_immediate(flags, 4);
    b.deopt_if(frozen, DeoptExitId::new(0), state);
    let length = b.load(MemType::I32, (array, 24), Alias::Any);
    let in_bounds = b.below(index, length);
    b.deopt_unless(in_bounds, DeoptExitId::new(0), state);
    let element = b.load(MemType::I32, Address::indexed(array, index, 2, 32), Alias::Any);
    let next = [b.add_immediate(index, 1), b.checked(CheckedOp::Add, sum, element, DeoptExitId::new(0), state)];
    b.jump(head, &next);
    b.switch_to(done);
    b.ret(Some(sum));
    check_after(
        "emit",
        b,
        on_target(
            expect![[r#"
            0000  push rbp
            0001  mov rbp, rsp
            0004  xor eax, eax
            0006  xor ecx, ecx
            0008  jmp short 0x34
            000a  nop [rax+rax]
            0013  nop [rax+rax]
            001c  nop [rax]
            0020  test byte ptr [rdi+7], 4
            0024  jne short 0x68
            0026  cmp eax, [rdi+0x18]
            0029  jae short 0x68
            002b  add ecx, [rdi+rax*4+0x20]
            002f  jo short 0x3d
            0031  add eax, 1
            0034  cmp esi, eax
            0036  jg short 0x20
            0038  mov rax, rcx
            003b  leave
            003c  ret
        "#]],
            expect![[r#"
                0000  stp x29, x30, [sp, #-0x10]!
                0004  mov x29, sp
                0008  sub sp, sp, #0x10
                000c  mov w2, #0x0
                0010  mov w3, #0x0
                0014  b $+0x34
                0018  nop
                001c  nop
                0020  ldrb w4, [x0, #0x7]
                0024  tbnz w4, #0x2, $+0x78
                0028  ldr w4, [x0, #0x18]
                002c  cmp w2, w4
                0030  b.hs $+0x6c
                0034  add x16, x0, x2, lsl #2
                0038  ldr w4, [x16, #0x20]
                003c  adds w3, w3, w4
                0040  b.vs $+0x20
                0044  add w2, w2, #0x1
                0048  cmp w1, w2
                004c  b.gt $-0x2c
                0050  mov x0, x3
                0054  mov sp, x29
                0058  ldp x29, x30, [sp], #0x10
                005c  ret
            "#]],
        ),
    );
}
