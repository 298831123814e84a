//! Checks that every function of an accepted text compiles to valid bytecode, and that the preparser agrees with the
//! full parser.

use std::sync::Arc;

use fastrand::Rng;
use propfan_bytecode::{
    CompileError, FunctionTemplate, Limits, Site, Source, compile_dynamic_function, compile_eval, compile_module,
    compile_script,
};

use super::{Dictionary, ParseResult, Target, corpus, fuzz, printable, utf16};

const EVALUATED: [&str; 4] =
    ["var a, x; function f() { a = x }", "() => [this, arguments]", "super.a(new.target)", "super(), this.#a"];

struct JavaScript;

impl Target for JavaScript {
    const NAME: &str = "javascript";
    const DICTIONARY: Dictionary = Dictionary {
        words: r#"a x a, a; a: a= a=> var␣ let␣ const␣ using␣ await␣ yield␣ yield* async␣ static␣ get␣ set␣ new␣ typeof␣
            delete␣ void␣ ␣in␣ ␣of␣ ␣as␣ ␣instanceof␣ ␣extends␣ let await yield async static this super super.a super()
            arguments eval eval(a) eval(a); new.target import.meta import(a) null function␣ class␣ export␣ import␣ default␣
            return␣ throw␣ else␣ break; continue; break␣a; continue␣a; case␣a: default: debugger; if(a) while(a) with(a)
            for(;;) for(let␣a␣of␣a) for(var␣a␣in␣a) for␣await(a␣of␣a) var␣a; let␣a; const␣a=1; using␣a=a; await␣using␣a=a;
            function␣a(){} class␣a{} a(){} constructor(){} static{} #a #a; .#a #a␣in␣ export{a}; export␣let␣a;
            import␣a␣from"a"; export*from"a"; with{type:"json"} "use␣strict"; __proto__:a, ( ) [ ] { } () [] {} , ; : ? ?.
            ?.() . ... => = += &&= ??= ** ++ -- + - * / ! ~ < >>> == && || ?? ` ${ `a` " ' \ // /* */ <!-- --> #! /a/ /[/]/v
            0 08 017 1n 1_0 .5e-3 0x 1e999 4294967295 \u0061 \u{61} \u{110000} \u{1d4d0} "\0" "\08" "\ud800" é 𝓐"#,
        brackets: r#"(…) […] {…} `${…}` a(…) a[…] a?.[…] ({a:…}) ({[…]:a}) […]=a ({…}=a) (…)=>a (a=…)=>a async(…)=>a
            async(…) ()=>{…} async()=>{…} a?…:a (function(){…}) (function(a=…){}) function␣a(){…} function*a(){…}
            async␣function*a(){…} class␣a{…} (class{a=…}) (class{[…]=a}) (class{static{…}}) (class␣extends(…){})
            (class␣extends␣a{#a;constructor(){…}}) ({get␣a(){…}}) a:{…} {let␣a;…} {using␣a=a;…} try{…}finally{}
            try{}catch(a){…} try{}finally{…} switch(a){case␣a:…} for(…;;); for(let␣a␣of␣a){…} do{…}while(a); with(a){…}
            if(a){…}else; /*…*/ "…""#,
    };

    fn check(&mut self, text: &[u16], _: Rng) -> ParseResult {
        let (source, limits) = (Source::from_utf16("", text), Limits::with_stack(1 << 20));
        let script = verify_functions(&source, compile_script(&source, &limits), &limits);
        let module = verify_functions(&source, compile_module(&source, &limits).map(|(template, _)| template), &limits);

        // Top-level code is fully parsed and a function body is preparsed, so wrapping the text compares the two.
        let head = "function anonymous(\n) ";
        let wrapped = Source::from_utf16("", &[&utf16(head), &utf16("{\n"), text, &utf16("\n}")].concat());
        let body = verify_functions(&wrapped, compile_dynamic_function(&wrapped, head.len() as u32, &limits), &limits);
        if script.zip(body).is_some_and(|(script, body)| script != body) {
            let context_dependent_tokens: &[&str] =
                if body == Some(ParseResult::Accepted) { &["return", "target", "using"] } else { &["#!"] };
            let text = printable(text);
            assert!(
                context_dependent_tokens.iter().any(|it| text.contains(it)),
                "{script:?} as a script, but not as a function's body"
            );
        }
        if [script, module].contains(&Some(ParseResult::Accepted)) {
            ParseResult::Accepted
        } else {
            ParseResult::Rejected
        }
    }
}

/// Compiles and verifies every function in `compiled`. Returns `None` if the text exceeds a limit.
fn verify_functions(
    source: &Source,
    compiled: Result<Arc<FunctionTemplate>, CompileError>,
    limits: &Limits,
) -> Option<ParseResult> {
    let mut pending = match compiled {
        Ok(template) => vec![(template, true)],
        Err(CompileError::Syntax { offset, .. }) => {
            assert!(offset <= source.whole().end, "the error is outside the text");
            assert!(source.line_column(offset).column as usize <= source.line_text(offset).len() + 2);
            return Some(ParseResult::Rejected);
        }
        Err(_) => return None,
    };
    while let Some((template, is_original)) = pending.pop() {
        let body = match template.body(limits) {
            Err(error @ CompileError::Syntax { .. }) => panic!("the preparser missed {error:?}"),
            body => body.ok()?,
        };
        assert_eq!(body.verify(), Ok(()));
        pending.extend(body.functions.iter().map(|inner| (inner.clone(), is_original)));
        if is_original && let Some(Site::Eval(site)) = body.sites.iter().find(|it| matches!(it, Site::Eval(_))) {
            let evaluated = EVALUATED.iter().filter_map(|&it| compile_eval(&Source::new("", it), site, limits).ok());
            pending.extend(evaluated.map(|template| (template, false)));
        }
    }
    Some(ParseResult::Accepted)
}

#[test]
fn mutated_inputs_pass_the_checks() {
    let scripts = corpus::scripts(&["language", "annexB/language", "staging"]);
    let paragraphs = scripts.iter().flat_map(|script| script.split("\n\n")).filter(|it| it.len() < 1500);
    fuzz(|| JavaScript, paragraphs.map(utf16).collect());
}
