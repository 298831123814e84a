use expect_test::{Expect, expect};
use propfan_bytecode::{Instruction, Liveness, Pc};

use crate::compile_all;

/// Checks the code of the function named `f`.
fn check(text: &str, expected: Expect) {
    let compiled = compile_all(text).unwrap();
    expected.assert_eq(&compiled.iter().find(|(template, _)| template.name.is("f")).unwrap().1.to_string());
}

/// Whether the last function's one variable read is marked as fixed.
fn reads_fixed(text: &str) -> bool {
    let (_, body) = compile_all(text).unwrap().pop().unwrap();
    let fixed = |it: &Instruction| if let Instruction::LoadScope { fixed, .. } = it { Some(*fixed) } else { None };
    body.instructions.iter().find_map(fixed).unwrap()
}

#[test]
fn a_counted_loop_needs_no_moves() {
    check(
        "function f(a) { let s = 0; for (let i = 0; i < a.length; i++) { if (a[i] == null) break; s += a[i] } return s }",
        expect![[r#"
            0   r6 = LoadInt[0]
            1   r7 = LoadInt[0]
            2   LoopHeader[back_edge: 10]
            3   r8 = GetNamed["length"] r4
            4   JumpIfLess[expect: false] r7, r8 -> 11
            5   r8 = GetKeyed r4, r7
            6   JumpIfTest[Nullish, expect: true] r8 -> 11
            7   r8 = GetKeyed r4, r7
            8   r6 = Add r6, r8
            9   r7 = Increment r7
            10  Jump -> 2
            11  Return r6
        "#]],
    );
}

#[test]
fn an_operand_is_copied_only_if_the_other_assigns_it() {
    check(
        "function f(x, y) { y = x + (y = 2); return x + (x = 1) }",
        expect![[r#"
        0   r5 = LoadInt[2]
        1   r5 = Add r4, r5
        2   r7 = Move r4
        3   r4 = LoadInt[1]
        4   r7 = Add r7, r4
        5   Return r7
    "#]],
    );
}

#[test]
fn only_a_closure_made_before_the_initialization_checks_the_dead_zone() {
    check(
        "{ let early = 1; var f = () => early + late; let late = 2 }",
        expect![[r#"
        0   r5 = LoadScope[depth: 0, slot: 0, fixed: true] scope
        1   r6 = LoadScope[depth: 0, slot: 1, fixed: true] scope
        2   CheckInitialized["late", Uninitialized] r6
        3   r5 = Add r5, r6
        4   Return r5
    "#]],
    );
}

#[test]
fn a_dense_switch_uses_a_table() {
    check(
        "function f(x) { switch (x) { case 1: case 2: return x; case 4: case 5: x++; case 900: x-- } }",
        expect![[r#"
            0   Switch[from 1: [4, 4, 7, 5, 5]] r4
            1   r6 = LoadInt[900]
            2   JumpIfStrictEqual[expect: true] r4, r6 -> 6
            3   Jump -> 7
            4   Return r4
            5   r4 = Increment r4
            6   r4 = Decrement r4
            7   Return r5
        "#]],
    );
}

#[test]
fn a_suspension_saves_only_live_registers_and_resumes_through_the_loop_header() {
    check(
        "async function f(kept, dead) { dead(); for (;;) await kept }",
        expect![[r#"
        0   JumpIfTest[Hole, expect: false] this -> 7
        1   r8 = Move r4
        2   r10 = Move r5
        3   r11 = Move r6
        4   r12 = LoadScope[depth: 0, slot: 0, fixed: false] r8
        5   Switch[from 1: [12]] r12
        6   Throw r12
        7   r8 = NewScope[size: 4] scope
        8   StoreScope[depth: 0, slot: 1] r8, callee
        9   r12 = LoadInt[0]
        10  r9 = Runtime[NewPromise]
        11  r15 = Call r5, r7
        12  LoopHeader[back_edge: 29]
        13  Switch[from 1: [22]] r12
        14  r16 = Move r8
        15  r17 = Move r4
        16  r18 = Runtime[Await] r16, r17
        17  StoreScope[depth: 0, slot: 2] r8, r4
        18  StoreScope[depth: 0, slot: 3] r8, r9
        19  r12 = LoadInt[1]
        20  StoreScope[depth: 0, slot: 0] r8, r12
        21  Return r9
        22  r12 = LoadInt[0]
        23  StoreScope[depth: 0, slot: 0] r8, r12
        24  r4 = LoadScope[depth: 0, slot: 2, fixed: false] r8
        25  r9 = LoadScope[depth: 0, slot: 3, fixed: false] r8
        26  JumpIf[expect: false] r11 -> 28
        27  Throw r10
        28  r15 = Move r10
        29  Jump -> 12
        30  r13 = Catch
        31  r15 = Move r9
        32  r16 = Move r13
        33  r17 = Runtime[RejectPromise] r15, r16
        34  Return r9
        try 11..30 -> 30
    "#]],
    );
}

#[test]
fn a_variable_is_fixed_if_it_is_written_once() {
    for (body, fixed) in [
        ("var x = 1", true),
        ("let x = 1", true),
        ("function x() {}", true),
        ("var x = 1; var x = 2", false),
        ("var x = 1; x++", false),
        ("var x = 1; [x] = []", false),
        ("var x = 1; (function () { (() => { x = 2 })() })", false),
        ("while (p) { var x = p() }", false),
        ("for (var x in p);", false),
        ("{ function x() {} }", false),
        ("var x = 1; eval(p)", false),
        ("var x = 1; ((x = 2) => 0)", true),
    ] {
        assert_eq!(reads_fixed(&format!("function outer(p) {{ {body}; return () => x }}")), fixed, "{body}");
    }
    assert!(reads_fixed("function outer(x) { arguments[0]; return () => x }"));
    assert!(!reads_fixed("function outer(x) { g(arguments); return () => x }"));
}

#[test]
fn a_register_that_only_a_handler_reads_is_live_in_its_range() {
    let (_, body) =
        compile_all("function f(x, g) { try { g(); x = 1; g() } catch { return x } }").unwrap().pop().unwrap();
    let (liveness, x) = (Liveness::new(&body), propfan_bytecode::Reg::FIRST_PARAMETER);
    let handler = body.handlers[0];
    assert!((handler.start.0..handler.end.0).all(|pc| liveness.live_in(Pc(pc)).contains(x)));
    assert!(!liveness.live_in(handler.end).contains(x));
}

#[test]
fn an_anonymous_function_is_described_by_where_it_is_stored() {
    let (template, _) = compile_all("Point.prototype.move = function () {}").unwrap().pop().unwrap();
    assert_eq!((template.name.is_empty(), template.descriptive_name().as_str()), (true, "Point.move"));
}

#[test]
fn the_code_of_a_generator_grows_with_its_source() {
    let size = |count: usize| {
        let (declarations, uses): (String, String) =
            (0..count).map(|n| (format!("let v{n} = yield;"), format!("v{n};"))).unzip();
        compile_all(&format!("function* g() {{ {declarations} f({}) }}", uses.replace(';', ","))).unwrap()[1]
            .1
            .instructions
            .len()
    };
    assert!(size(1000) < size(500) * 5 / 2);
}

#[test]
fn a_call_knows_its_callee_and_position() {
    let (template, body) = compile_all("function f(user) {\n  /* é😀 */ user\n    .save(1) }").unwrap().pop().unwrap();
    let pc = Pc(body.instructions.iter().position(|it| matches!(it, Instruction::Call { .. })).unwrap() as u32);
    assert_eq!(body.callee_text(pc).as_deref(), Some("user.save"));
    let (call, object) = (template.source.line_column(body.position(pc)), template.source.line_column(34));
    assert_eq!([(call.line, call.column), (object.line, object.column)], [(3, 6), (2, 13)]);
}
