//! Early errors: their source positions and messages, and valid programs that resemble them.

use propfan_bytecode::CompileError;

use crate::compile_all;

/// A `^` marks where the error is reported.
const REJECTED: &[&str] = &[
    "let a; var ^a",
    "{ var a; let ^a }",
    "try {} catch (e) { let ^e }",
    "function f(a = 1) { let ^a }",
    "function f^(a, a) { 'use strict' }",
    "function ^eval() { 'use strict' }",
    "function f() { return function () { ^1 = 2 } }",
    "({ a ^= 1 })",
    "[{ a ^= 1 }.b] = c",
    "[...^a, b] = c",
    "(a^.b) => 1",
    "a\n^=> 1",
    "function* g() { (a = ^yield) => 1 }",
    "async (^await) => 1",
    "a ^?? b || c",
    "-a ^** b",
    "class A { m() { this.^#x } }",
    "class A { x = ^arguments }",
    "class A { constructor() { ^super() } }",
    "a: { ^continue a }",
    "^/(/",
    "'use strict'; ^010",
    "^'unterminated",
    "^using a = b",
];

const ACCEPTED: &[&str] = &[
    "({ a = 1 } = b); [{ a = 1 }] = b; ({ a = 1 }) => a",
    "for (async of => 1;;) break",
    "for (var f = a => a in b);",
    "try {} catch (e) { var e }",
    "{ function f() {} function f() {} }",
    "let\na",
    "a = b\n/c/g",
    "if (a) /b/.test(c)",
    "x = `${`${a}`}`; tag`\\u{`",
    "class A { get #a() {} set #a(v) {} static async *#b() {} get; set; static; async\n m() {} }",
    "\u{FEFF}#!/bin/sh\n<!-- old\n--> comments",
    "function f() { (a = eval('1')) => a; return () => f }",
];

#[test]
fn early_errors_have_the_expected_offset() {
    for marked in REJECTED {
        let error = compile_all(&marked.replace('^', "")).err();
        let expected = marked.find('^').unwrap() as u32;
        assert!(
            matches!(error, Some(CompileError::Syntax { offset, .. }) if offset == expected),
            "{marked}: {error:?}"
        );
    }
}

#[test]
fn an_unexpected_character_is_reported_by_code_point() {
    for (text, message) in [
        ("v\0a\0r\0", "Invalid or unexpected token U+0000"),
        ("let a\u{200B} = 1", "Invalid or unexpected token U+200B"),
        ("f(“a”)", "Invalid or unexpected token U+201C"),
        ("3in []", "Invalid or unexpected token"),
        ("@sealed class A {}", "Decorators are not supported"),
    ] {
        assert_eq!(compile_all(text).err().map(|error| error.to_string()).as_deref(), Some(message));
    }
}

#[test]
fn valid_edge_cases_are_accepted() {
    for text in ACCEPTED {
        assert_eq!(compile_all(text).err(), None, "{text}");
    }
}
