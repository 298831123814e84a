//! The graph library: dominators, scheduling and the verifier.

use expect_test::expect;
use propfan_codegen::graph::{Block, Cfg, Graph};
use propfan_codegen::machine::*;

#[test]
fn dominators_match_their_definition() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..60 {
        let mut graph = Graph::<Op>::new();
        let blocks: Vec<Block> = std::iter::once(graph.entry()).chain((1..40).map(|_| graph.add_block())).collect();
        for (index, &block) in blocks.iter().enumerate() {
            let targets: Vec<Block> =
                (0..rng.usize(1..3)).filter_map(|_| blocks.get(index + rng.usize(1..4)).copied()).collect();
            graph.terminate(block, Op::Trap, &[], &targets);
        }
        let cfg = Cfg::new(&graph);
        for &above in cfg.order() {
            let mut avoiding = vec![graph.entry()];
            for &block in cfg.order().iter().filter(|&&block| block != above) {
                if avoiding.contains(&block) {
                    avoiding.extend(graph.successors(block));
                }
            }
            for &below in cfg.order() {
                assert_eq!(cfg.dominates(above, below), above == below || !avoiding.contains(&below));
            }
        }
    }
}

#[test]
fn invariants_are_hoisted_and_values_with_only_deferred_uses_are_sunk() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I64]);
    let (pointer, factor, head) = (b.parameter(0), b.parameter(1), b.label(&[]));
    let (square, cold_only) = (b.mul(factor, factor), b.xor(pointer, factor));
    let exits = [(); 2].map(|()| b.deferred_label(&[]));
    b.jump(head, &[]);
    b.switch_to(head);
    for exit in exits {
        let flag = b.load(MemType::I32, (pointer, 0), Alias::Any);
        b.jump_if(flag, exit, &[], Likelihood::Unlikely);
    }
    b.store(MemType::I64, (pointer, 8), square, Alias::Any);
    b.jump(head, &[]);
    for exit in exits {
        b.switch_to(exit);
        b.ret(Some(cold_only));
    }
    let mut function = b.finish();
    function.graph.merge_blocks();
    expect![[r#"
        b0:
          v0 = Parameter.I64[0]
          v1 = Parameter.I64[1]
          v2 = Mul.I64 v1, v1
          Jump -> b1
        b1 loop <- b0, b3:
          v3 = Load.I32[+0] v0
          Branch v3 -> b4, b2
        b2:
          v4 = Load.I32[+0] v0
          Branch v4 -> b5, b3
        b3:
          Store.I64[+8] v2, v0
          Jump -> b1
        b4 deferred:
          v5 = Xor.I64 v0, v1
          Return v5
        b5 deferred:
          v6 = Xor.I64 v0, v1
          Return v6
    "#]]
    .assert_eq(&function.to_string());
}

#[test]
fn a_value_that_only_some_switch_arms_use_is_computed_in_those_arms() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I32]);
    let (index, word) = (b.parameter(0), b.parameter(1));
    let (field, arms) = (b.shr_immediate(word, 8), [(); 3].map(|()| b.label(&[])));
    let operand = b.and_immediate(field, 0xff);
    b.switch(index, &arms[..2], arms[2]);
    for (arm, result) in arms.into_iter().zip([operand, operand, word]) {
        b.switch_to(arm);
        b.ret(Some(result));
    }
    let text = b.finish().to_string();
    let (dispatch, arms) = text.split_once("Switch").unwrap();
    assert_eq!(
        [dispatch, arms].map(|part| part.matches("Shr").count() + part.matches("And").count()),
        [0, 4],
        "{text}"
    );
}

#[test]
fn the_verifier_rejects_a_use_that_its_definition_does_not_dominate() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32]);
    let (condition, join, pinned) = (b.parameter(0), b.label(&[]), b.pinned());
    b.jump_if(condition, join, &[], Likelihood::Even);
    let loaded = b.load(MemType::I32, (pinned, 0), Alias::Any);
    b.jump(join, &[]);
    b.switch_to(join);
    let sum = b.add(loaded, condition);
    b.ret(Some(sum));
    assert!(b.finish().verify().unwrap_err().contains("not available"));
}

#[test]
fn the_verifier_rejects_a_wrong_representation() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I64]);
    let (narrow, wide) = (b.parameter(0), b.parameter(1));
    let sum = b.add(narrow, wide);
    b.ret(Some(sum));
    assert!(b.finish().verify().unwrap_err().contains("cannot take"));
}
