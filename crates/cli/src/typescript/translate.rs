//! The translation that the worker process runs: oxc's passes, with the namespace check before them and fix-ups after.

use oxc_allocator::Allocator;
use oxc_ast::ast::{Directive, Program, Statement};
use oxc_ast::builder::AstBuilder;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_diagnostics::Diagnostics;
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

use super::{enums, namespaces};

/// The JavaScript and its flattened mappings, or an error message and its offset.
type Response = (String, Vec<u32>);

pub fn translate(text: &str) -> Result<Response, Response> {
    let check = |diagnostics: &Diagnostics| {
        diagnostics.errors().next().map_or(Ok(()), |error| {
            Err((error.message.to_string(), vec![error.labels.iter().next().map_or(0, |label| label.offset())]))
        })
    };
    let (allocator, path) = (Allocator::default(), std::path::Path::new("input.ts"));
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let mut parsed =
        Parser::new(&allocator, text, SourceType::ts().with_unambiguous(true)).with_options(options).parse();
    check(&parsed.diagnostics)?;
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&parsed.program).semantic.into_scoping();
    check(&namespaces::check_namespaces(&parsed.program, &scoping))?;
    let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
    check(&transformer.build_with_scoping(scoping, &mut parsed.program).diagnostics)?;
    enums::guard_reverse_mappings(&mut parsed.program, &allocator);
    drop_module_marker(&mut parsed.program, &allocator);
    let options = CodegenOptions { source_map_path: Some(path.into()), ..CodegenOptions::default() };
    let generated = Codegen::new().with_options(options).build(&parsed.program);
    let tokens = generated.map.iter().flat_map(|map| map.get_tokens());
    let numbers =
        tokens.flat_map(|it| [it.get_dst_line(), it.get_dst_col(), it.get_src_line(), it.get_src_col()]).collect();
    Ok((generated.code, numbers))
}

/// oxc appends `export {}` to a file that imports and exports only types. Such a file is strict, but may be CommonJS.
fn drop_module_marker<'a>(program: &mut Program<'a>, allocator: &'a Allocator) {
    if let Some(Statement::ExportNamedDeclaration(last)) = program.body.last()
        && last.span.is_unspanned()
        && last.specifiers.is_empty()
    {
        program.body.pop();
        program.directives.push(Directive::new_use_strict(&AstBuilder::new(allocator)));
    }
}
