//! Runs `--print` or REPL input as a module, for input that contains `await` or `import`.

use propfan::{Context, Mapping, Promise, Result, SourceText};

/// Runs the expression `input` as a module whose default export is its value. `prelude` is put on the first line, and
/// must not contain a line break.
pub fn run_as_module(cx: &Context, name: &str, prelude: &str, input: &str) -> Result<Promise> {
    let text = format!("{prelude}export default (\n{}\n)", input.trim_end().trim_end_matches(';'));
    cx.run_module(name, with_source_map(text, input))
}

/// Attaches a source map to `text`, which contains `input` from its second line on.
pub fn with_source_map(text: String, input: &str) -> SourceText {
    let positions =
        input.lines().zip(0..).flat_map(|(line, row)| (0..=line.len() as u32).map(move |column| (row, column)));
    let mappings = positions.map(|(row, column)| Mapping { generated: (row + 1, column), original: (row, column) });
    SourceText::generated(text, input.into(), mappings)
}
