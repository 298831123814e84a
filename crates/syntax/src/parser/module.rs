//! `import` and `export` declarations.

use std::collections::{HashMap, HashSet};

use super::{In, ParseResult, Parser};
use crate::token::{Lexeme, Token};
use crate::{
    Atom, CellIndex, DeclarationKind, Export, ImportedBinding, List, ModuleInfo, ModuleRequest, RequestIndex, Span,
    StmtId, StmtKind, Text, VariableKind, decode_cooked_string,
};

/// The imports and exports parsed so far.
#[derive(Default)]
pub(super) struct Declarations {
    info: ModuleInfo,
    requests: HashMap<ModuleRequest, RequestIndex>,
    cells: Vec<Atom>,
    /// The exported name, the variable, and the offset. The variable may be declared later.
    local_exports: Vec<(Text, Atom, u32)>,
    export_names: HashSet<Text>,
}

/// A name in the braces of an `import` or `export`, with its token.
struct ExportName {
    text: Text,
    lexeme: Lexeme,
}

impl Parser<'_> {
    pub(super) fn parse_module_items(&mut self) -> ParseResult<List<StmtId>> {
        let (scope, list) = (self.analysis.current_scope(), self.tree.statement_lists.open());
        self.analysis.add_variable(scope, Atom::THIS, VariableKind::Implicit);
        self.analysis.add_variable(scope, Atom::MODULE, VariableKind::Implicit);
        while self.token() != Token::End {
            self.check_limits()?;
            let statement = match self.token() {
                Token::Import if !matches!(self.lexer.peek().token, Token::LeftParen | Token::Dot) => {
                    self.parse_import_declaration()?;
                    None
                }
                Token::Export => self.parse_export_declaration()?,
                _ => Some(self.parse_statement_list_item()?),
            };
            if let Some(statement) = statement {
                self.tree.statement_lists.push(statement);
            }
        }
        Ok(self.tree.statement_lists.close(list))
    }

    /// Assigns a cell to each exported variable. A re-exported import becomes an indirect export.
    pub(super) fn finish_module(&mut self) -> ParseResult<(ModuleInfo, Vec<Atom>)> {
        let Declarations { mut info, mut cells, local_exports, .. } = std::mem::take(&mut self.module);
        let mut indices: HashMap<Atom, usize> = cells.iter().enumerate().map(|(index, &name)| (name, index)).collect();
        for (exported, name, offset) in local_exports {
            if self.analysis.lookup_variable(name).is_none() {
                return self.report_error_with_name(offset, "Export '{}' is not defined in module", name);
            }
            let index = *indices.entry(name).or_insert(cells.len());
            if index == cells.len() {
                cells.push(name);
            }
            let import = info.imports.get(index).cloned();
            info.exports.push((exported, import.map_or(Export::Local(CellIndex(index as u32)), Export::Indirect)));
        }
        info.cell_count = cells.len() as u32;
        Ok((info, cells))
    }

    fn parse_string_value(&mut self) -> ParseResult<Text> {
        if self.token() != Token::String {
            return self.report_unexpected_token();
        }
        let Lexeme { start, end, .. } = self.lexer.current;
        self.parse_literal()?;
        Ok(decode_cooked_string(self.lexer.slice(Span { start: start + 1, end: end - 1 })))
    }

    fn parse_name_or_string(&mut self) -> ParseResult<Text> {
        if !self.token().is_name() {
            return self.parse_string_value();
        }
        let name = self.get_atom_text(self.lexer.current.atom);
        self.advance();
        Ok(name)
    }

    fn get_atom_text(&self, name: Atom) -> Text {
        Text::from_wtf8(self.lexer.atoms.bytes(name))
    }

    fn parse_export_name(&mut self) -> ParseResult<ExportName> {
        self.check_limits()?;
        let (lexeme, text) = (self.lexer.current, self.parse_name_or_string()?);
        if char::decode_utf16(text.to_utf16()).any(|decoded| decoded.is_err()) {
            return self.report_error(lexeme.start, "Invalid module export name: contains unpaired surrogate");
        }
        Ok(ExportName { text, lexeme })
    }

    /// Parses a specifier, its attributes and the end of the statement.
    fn parse_module_request(&mut self) -> ParseResult<RequestIndex> {
        let (specifier, mut attributes) = (self.parse_string_value()?, Vec::new());
        if self.eat(Token::With) {
            let mut keys = HashSet::new();
            self.expect(Token::LeftBrace)?;
            while !self.eat(Token::RightBrace) {
                let (offset, key) = (self.token_start(), self.parse_name_or_string()?);
                if !keys.insert(key.clone()) {
                    return self.report_error(offset, &format!("Import attributes have a duplicate key '{key}'"));
                }
                self.expect(Token::Colon)?;
                attributes.push((key, self.parse_string_value()?));
                self.expect_separator(Token::RightBrace)?;
            }
        }
        self.expect_semicolon()?;
        let Declarations { info, requests, .. } = &mut self.module;
        Ok(*requests.entry(ModuleRequest { specifier, attributes }).or_insert_with_key(|request| {
            info.requests.push(request.clone());
            RequestIndex(info.requests.len() as u32 - 1)
        }))
    }

    fn parse_import_declaration(&mut self) -> ParseResult<()> {
        self.advance();
        let mut bindings = Vec::new();
        if self.token() != Token::String {
            let has_default = self.token() == Token::Identifier;
            if has_default {
                bindings.push((Some(Text::from("default")), self.token_start(), self.parse_binding_name()?));
            }
            if !has_default || self.eat(Token::Comma) {
                self.parse_import_list(&mut bindings)?;
            }
            self.expect_contextual_keyword(Atom::FROM)?;
        }
        let request = self.parse_module_request()?;
        for (name, offset, local) in bindings {
            self.declare_variable(local, VariableKind::Import, offset)?;
            self.module.info.imports.push(ImportedBinding { request, name, offset });
            self.module.cells.push(local);
        }
        Ok(())
    }

    /// Parses `* as name` or names in braces.
    fn parse_import_list(&mut self, bindings: &mut Vec<(Option<Text>, u32, Atom)>) -> ParseResult<()> {
        if self.eat(Token::Star) {
            self.expect_contextual_keyword(Atom::AS)?;
            bindings.push((None, self.token_start(), self.parse_binding_name()?));
            return Ok(());
        }
        self.expect(Token::LeftBrace)?;
        while !self.eat(Token::RightBrace) {
            let ExportName { text, lexeme } = self.parse_export_name()?;
            if !self.eat_contextual_keyword(Atom::AS) {
                self.lexer.seek(lexeme.start);
            }
            bindings.push((Some(text), lexeme.start, self.parse_binding_name()?));
            self.expect_separator(Token::RightBrace)?;
        }
        Ok(())
    }

    fn declare_export_name(&mut self, name: &Text, offset: u32) -> ParseResult<()> {
        if self.module.export_names.insert(name.clone()) {
            return Ok(());
        }
        self.report_error(offset, &format!("Duplicate export of '{name}'"))
    }

    fn add_local_export(&mut self, exported: Text, name: Atom, offset: u32) -> ParseResult<()> {
        self.declare_export_name(&exported, offset)?;
        self.module.local_exports.push((exported, name, offset));
        Ok(())
    }

    fn add_indirect_export(&mut self, exported: Text, binding: ImportedBinding) -> ParseResult<()> {
        self.declare_export_name(&exported, binding.offset)?;
        self.module.info.exports.push((exported, Export::Indirect(binding)));
        Ok(())
    }

    fn parse_export_declaration(&mut self) -> ParseResult<Option<StmtId>> {
        self.advance();
        let offset = self.token_start();
        if self.eat(Token::Star) {
            return self.parse_export_star(offset).map(|()| None);
        } else if self.eat(Token::LeftBrace) {
            return self.parse_export_list().map(|()| None);
        }
        let is_default = self.eat(Token::Default);
        let statement = if self.token() == Token::Function || self.at_async_function() {
            self.parse_function_declaration(is_default)?
        } else if self.token() == Token::Class {
            self.parse_class_declaration(is_default)?
        } else if is_default {
            let value = self.parse_assignment(In::Allowed)?;
            self.expect_semicolon()?;
            self.create_let_statement(Atom::DEFAULT_EXPORT, value, offset)?
        } else {
            match self.peek_declaration_kind(false) {
                None | Some(DeclarationKind::Using | DeclarationKind::AwaitUsing) => {
                    return self.report_unexpected_token();
                }
                Some(kind) => self.parse_variable_statement(kind)?,
            }
        };
        let mut names = Vec::new();
        match self.tree[statement].kind {
            StmtKind::Function { name, .. } => names.push(name),
            StmtKind::Declaration(_, declarators) => {
                for index in 0..declarators.len() {
                    self.for_each_bound_name(self.tree[declarators][index].target, &mut |_, name| names.push(name));
                }
            }
            _ => {}
        }
        for name in names {
            self.add_local_export(self.get_atom_text(if is_default { Atom::DEFAULT } else { name }), name, offset)?;
        }
        Ok(Some(statement))
    }

    fn parse_export_star(&mut self, offset: u32) -> ParseResult<()> {
        let name = if self.eat_contextual_keyword(Atom::AS) { Some(self.parse_export_name()?) } else { None };
        self.expect_contextual_keyword(Atom::FROM)?;
        let request = self.parse_module_request()?;
        match name {
            Some(name) => self.add_indirect_export(name.text, ImportedBinding { request, name: None, offset })?,
            None => self.module.info.star_exports.push(request),
        }
        Ok(())
    }

    fn parse_export_list(&mut self) -> ParseResult<()> {
        let mut entries = Vec::new();
        while !self.eat(Token::RightBrace) {
            let local = self.parse_export_name()?;
            let exported =
                if self.eat_contextual_keyword(Atom::AS) { self.parse_export_name()?.text } else { local.text.clone() };
            entries.push((local, exported));
            self.expect_separator(Token::RightBrace)?;
        }
        let request = if self.eat_contextual_keyword(Atom::FROM) {
            Some(self.parse_module_request()?)
        } else {
            self.expect_semicolon().map(|()| None)?
        };
        for (ExportName { text, lexeme }, exported) in entries {
            let offset = lexeme.start;
            if let Some(request) = request {
                self.add_indirect_export(exported, ImportedBinding { request, name: Some(text), offset })?;
            } else if lexeme.token == Token::Identifier {
                self.check_identifier(lexeme.atom, offset)?;
                self.add_local_export(exported, lexeme.atom, offset)?;
            } else {
                return self.report_error(
                    offset,
                    &format!("'{text}' is no variable, so it can only be exported from a module"),
                );
            }
        }
        Ok(())
    }
}
