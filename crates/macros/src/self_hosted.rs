//! `self_hosted!`: takes one function out of a JavaScript file at compile time.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Ident, Lit, LitStr, Token};

pub(crate) struct SelfHosted {
    path: LitStr,
    function: Ident,
    /// The name of each constant, and its value as JavaScript text.
    constants: Vec<(String, String)>,
}

impl Parse for SelfHosted {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (path, _, function) = (input.parse()?, input.parse::<Token![,]>()?, input.parse()?);
        let mut constants = Vec::new();
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let (name, _, value) = (input.parse::<Ident>()?, input.parse::<Token![=]>()?, input.parse::<Lit>()?);
            constants.push((name.to_string(), value.to_token_stream().to_string()));
        }
        Ok(SelfHosted { path, function, constants })
    }
}

pub(crate) fn expand_self_hosted(SelfHosted { path, function, constants }: SelfHosted) -> syn::Result<TokenStream> {
    let to_error = |message: String| Error::new(path.span(), format!("{}: {message}", path.value()));
    let invoking_file =
        path.span().unwrap().local_file().ok_or_else(|| to_error("the invoking file is unknown".into()))?;
    let source = std::fs::read_to_string(invoking_file.with_file_name(path.value()));
    let source = source.map_err(|error| to_error(error.to_string()))?;
    let text = extract_function(&source, &function.to_string(), &constants).map_err(to_error)?;
    // `include_str!` makes Cargo rebuild the crate when the file changes.
    Ok(quote!({
        const _: &str = include_str!(#path);
        #text
    }))
}

/// Returns the function `name` of `source` as an anonymous function expression, without indentation and comment lines.
fn extract_function(source: &str, name: &str, constants: &[(String, String)]) -> Result<String, String> {
    let header = format!("export function {name}(");
    let mut lines = source.lines();
    let parameters =
        lines.find_map(|line| line.strip_prefix(&header)).ok_or(format!("no line starts with `{header}`"))?;
    let body = lines.take_while(|&line| line != "}").map(str::trim_start).filter(|line| !line.starts_with("//"));
    let text = format!("function ({parameters}\n{}\n}}", body.collect::<Vec<_>>().join("\n"));

    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (identifier, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(0));
        match constants.iter().find(|(constant, _)| constant == identifier) {
            Some((_, value)) => expanded.extend([value, rest]),
            None if rest.starts_with('(') => expanded.extend(["%", piece]),
            None => return Err(format!("`{name}` uses `${identifier}`, which is neither a given constant nor called")),
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::extract_function;

    const SOURCE: &str = "export function first() {\r\n}\r\n\r\nexport function second(a) {\r\n  // Comment.\r\n  if ($ON) {\r\n    $Call(a);\r\n  }\r\n}\r\n";

    #[test]
    fn extracts_one_function_and_substitutes_constants_and_intrinsics() {
        let text = extract_function(SOURCE, "second", &[("ON".into(), "true".into())]);
        assert_eq!(text.unwrap(), "function (a) {\nif (true) {\n%Call(a);\n}\n}");
    }

    #[test]
    fn rejects_a_missing_function_or_constant() {
        assert!(extract_function(SOURCE, "third", &[]).unwrap_err().contains("export function third("));
        assert!(extract_function(SOURCE, "second", &[]).unwrap_err().contains("`$ON`"));
    }
}
