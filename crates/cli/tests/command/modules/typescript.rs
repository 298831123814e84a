//! Tests the TypeScript constructs that have run-time behaviour.

use crate::support::Project;

#[test]
fn only_numeric_enum_members_have_reverse_mappings() {
    let main = "import { Other } from './other.ts'; const text = 'x', two = () => 2, o: any = {};
        enum E { A = text, B = Other.S, C = `${text}y`, D = two(), F, G = -1 }
        o[o.k = text] = 'kept';
        console.log(Object.entries(E).join(' '), o.x)";
    let project = Project::new("enums", &[("main.ts", main), ("other.ts", "export enum Other { S = 's' }")]);
    project.assert_prints(&["main.ts"], "2,D 3,F A,x B,s C,xy D,2 F,3 G,-1 -1,G kept\n");
}

#[test]
fn unsupported_namespaces_are_rejected() {
    let project = Project::new("rejected-namespaces", &[]);
    for (first, second, message) in [
        ("namespace N {", "export let n = 0; export const get = () => n }", "`export let n`"),
        ("namespace N {", "export var n = 0; var n = 1 }", "`export var n`"),
        ("const n = 1; namespace N {", "export declare const n: number; console.log(n) }", "`export declare` of n"),
        ("const a = 1; namespace N { export const a = 2 }", "namespace N { export const b = a }", "write N.a"),
        ("namespace N { export const g = () =>", "({ f }) } namespace N { export function f() {} }", "write N.f"),
        ("namespace A.B { export class C {} }", "namespace A { export namespace B { new C } }", "write B.C"),
        ("namespace A.B { export const c = 1 }", "namespace A.D { B.c }", "write A.B"),
        ("declare namespace N { const a: 1 }", "namespace N { console.log(a) }", "write N.a"),
        ("namespace N { export const a = 1 }", "namespace N { export import b = a }", "write N.a"),
        ("namespace N { export enum E { A } }", "namespace N { export enum E { B = 1 } }", "Merging the enum E"),
    ] {
        project.write("main.ts", format!("{first}\n{second}").as_bytes());
        let errors = project.run(&["main.ts"], b"").errors;
        assert!(["SyntaxError", message, "main.ts:2:"].iter().all(|part| errors.contains(part)), "{second}: {errors}");
    }
}

#[test]
fn supported_namespaces_run() {
    let main = "const hidden = 1, T = 2;
        namespace N {
            const hidden = 0;
            export const a = 3; export let outside = 4; export type T = number; export class C {}
            export enum E { A } export enum E { B = 5 }
            export namespace Inner { export const b = a }
        }
        namespace N {
            const typed: C | typeof a = N.a, own = (a: T) => a;
            export const all = [hidden, T, typed, N.outside++, own(N.E.B), N.Inner.b];
        }
        console.log(N.all.join(), N.outside)";
    Project::new("namespaces", &[("main.ts", main)]).assert_prints(&["main.ts"], "1,2,3,4,5,3 5\n");
}

#[test]
fn importing_only_types_leaves_a_file_commonjs_and_strict() {
    let text = "import type { I } from './types.ts'; export interface J {}
        module.exports = 1; console.log(typeof require('fs'), function () { return this }())";
    let files = [("a.cts", text), ("b.ts", text), ("types.ts", "export interface I {}")];
    let project = Project::new("type-imports", &files);
    project.assert_prints(&["a.cts"], "object undefined\n");
    project.assert_prints(&["-p", "require('./b.ts')"], "object undefined\n1\n");
    project.assert_prints(&["-e", "import './b.ts'; export * from './types.ts'"], "object undefined\n");
}
