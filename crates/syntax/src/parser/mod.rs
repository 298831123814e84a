//! A recursive-descent parser with one token of lookahead. It takes a [`Source`], and returns a [`Tree`] with its
//! [`Scopes`] or the first early error. Every recursive cycle calls `check_limits`, so deep nesting is an error instead
//! of a stack overflow.

mod class;
mod declaration;
mod expression;
mod function;
mod module;
mod object;
mod primary;
mod statement;

use std::collections::HashSet;

use crate::analysis::ScopeAnalysis;
use crate::lexer::Lexer;
use crate::token::{Lexeme, Token};
use crate::{
    Atom, Atoms, CompileError, Expr, ExprId, ExprKind, FunctionIndex, FunctionLiteral, Limits, List, ModuleInfo,
    ParseContext, PreparseData, ScopeKind, Scopes, Source, Span, Stmt, StmtId, StmtKind, Tree,
};

/// The goal symbol that a source is parsed as.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Script,
    Module,
    /// The argument of `eval`, called from code with this context and these private names.
    Eval {
        context: ParseContext,
        has_private_name: &'a dyn Fn(&[u8]) -> bool,
    },
    /// Strict code that may call intrinsics.
    Builtin,
    /// The text that the `Function` constructor assembled. Its body must start at `body_start`, so that neither the
    /// parameters nor the body can inject code into the other.
    DynamicFunction {
        body_start: u32,
    },
}

/// The trees and scopes of one parse.
pub struct Parsed<'s> {
    pub tree: Tree,
    pub scopes: Scopes,
    pub atoms: Atoms<'s>,
}

/// The top level of a source.
pub struct Program {
    pub code: FunctionLiteral,
    pub preparse_data: PreparseData,
    pub context: ParseContext,
    pub awaits_at_top_level: bool,
    pub module: ModuleInfo,
    /// The variable of each [`CellIndex`](crate::CellIndex).
    pub cells: Vec<Atom>,
}

/// Parses the top level of `source` and preparses all its functions.
pub fn parse_program<'s>(
    source: &'s Source,
    goal: Goal,
    limits: &'s Limits,
) -> Result<(Parsed<'s>, Program), CompileError> {
    if source.bytes().len() > Source::MAX_LENGTH {
        return Err(CompileError::TooLarge("The source is longer than 1 GiB"));
    }
    let (context, kind) = match goal {
        Goal::Script | Goal::DynamicFunction { .. } => (ParseContext::NONE, ScopeKind::Script),
        Goal::Module => (ParseContext::STRICT | ParseContext::MODULE | ParseContext::AWAIT, ScopeKind::Module),
        Goal::Eval { context, .. } => (context.inherited_flags() & !ParseContext::MODULE, ScopeKind::Eval),
        Goal::Builtin => (ParseContext::STRICT | ParseContext::BUILTIN, ScopeKind::Script),
    };
    let mut parser = Parser::new(source, context, limits);
    let program = parser.parse_top_level(goal, kind);
    parser.finish(program)
}

/// Builds the trees of preparsed `functions`: one function, or the initializers of one class.
pub fn parse_functions<'s>(
    source: &'s Source,
    preparse_data: &'s PreparseData,
    functions: &[FunctionIndex],
    limits: &'s Limits,
) -> Result<(Parsed<'s>, Vec<FunctionLiteral>), CompileError> {
    let context = functions.first().map_or(ParseContext::NONE, |&first| preparse_data[first].context);
    let mut parser = Parser::new(source, context, limits);
    let codes = functions.iter().map(|&function| parser.reparse_function(preparse_data, function)).collect();
    parser.finish(codes)
}

/// The parse has failed, and [`Parser::error`] says why.
struct ParseFailed;

type ParseResult<T> = Result<T, ParseFailed>;

/// Whether `in` is an operator, which it is not in the head of a `for`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum In {
    Allowed,
    Forbidden,
}

/// The targets of `break` and `continue` in the current function.
#[derive(Clone, Copy, Default)]
struct JumpTargets {
    first_label: usize,
    in_loop: bool,
    in_switch: bool,
}

struct Parser<'s> {
    lexer: Lexer<'s>,
    tree: Tree,
    analysis: ScopeAnalysis<'s>,
    context: ParseContext,
    /// Filled on the first parse.
    preparse_data: PreparseData,
    /// During a reparse: the preparse data, and the next inner function to skip.
    replay: Option<(&'s PreparseData, FunctionIndex)>,
    /// True inside a function whose tree will be discarded.
    is_preparsing: bool,
    /// A pending error for syntax that is valid only in a pattern, such as `{ a = 1 }`, in a literal that may still
    /// turn out to be one.
    cover_error: Option<(u32, &'static str)>,
    /// The start offsets of arrow functions whose parameters have already been parsed as an expression once.
    known_arrow_offsets: HashSet<u32>,
    parameter_depth: u32,
    /// The enclosing labels, and whether each labels a loop.
    labels: Vec<(Atom, bool)>,
    targets: JumpTargets,
    /// The unresolved private names, with their source offsets.
    unresolved_private_names: Vec<(Atom, u32)>,
    /// The source offset of the body of the most recently parsed function.
    last_body_start: u32,
    awaits_at_top_level: bool,
    module: module::Declarations,
    limits: &'s Limits<'s>,
    step_count: u32,
    error: Option<CompileError>,
}

impl<'s> Parser<'s> {
    fn new(source: &'s Source, context: ParseContext, limits: &'s Limits) -> Self {
        let mut tree = Tree::default();
        tree.expressions.reserve(96);
        tree.statements.reserve(24);
        Parser {
            lexer: Lexer::new(source, !context.has(ParseContext::MODULE)),
            tree,
            analysis: ScopeAnalysis::new(),
            context,
            preparse_data: PreparseData::default(),
            replay: None,
            is_preparsing: false,
            cover_error: None,
            known_arrow_offsets: HashSet::new(),
            parameter_depth: 0,
            labels: Vec::new(),
            targets: JumpTargets::default(),
            unresolved_private_names: Vec::new(),
            last_body_start: 0,
            awaits_at_top_level: false,
            module: module::Declarations::default(),
            limits,
            step_count: 0,
            error: None,
        }
    }

    fn finish<T>(self, result: ParseResult<T>) -> Result<(Parsed<'s>, T), CompileError> {
        match result {
            Ok(value) => Ok((Parsed { tree: self.tree, scopes: self.analysis.scopes, atoms: self.lexer.atoms }, value)),
            Err(ParseFailed) => Err(self.error.unwrap_or(CompileError::Interrupted)),
        }
    }

    fn parse_top_level(&mut self, goal: Goal, kind: ScopeKind) -> ParseResult<Program> {
        self.lexer.scan_first_token();
        let scope = self.analysis.open_scope(kind, 0);
        let body = match goal {
            Goal::Module => self.parse_module_items()?,
            Goal::DynamicFunction { body_start } => self.parse_dynamic_function(body_start)?,
            _ => self.parse_body_statements(Token::End, true)?,
        };
        let (module, cells) = self.finish_module()?;
        self.close_scope();
        for (name, offset) in std::mem::take(&mut self.unresolved_private_names) {
            if !matches!(goal, Goal::Eval { has_private_name, .. } if has_private_name(self.lexer.atoms.bytes(name))) {
                return self.report_error_with_name(
                    offset,
                    "Private field '{}' must be declared in an enclosing class",
                    name,
                );
            }
        }
        let mut preparse_data = std::mem::take(&mut self.preparse_data);
        preparse_data.functions.shrink_to_fit();
        let code = FunctionLiteral { scope, body_scope: None, parameters: List::EMPTY, body };
        Ok(Program {
            code,
            preparse_data,
            context: self.context,
            awaits_at_top_level: self.awaits_at_top_level,
            module,
            cells,
        })
    }

    fn close_scope(&mut self) {
        self.analysis.close_scope();
        while let Some(statement) = self.analysis.hoisted.pop() {
            if let StmtKind::Function { assigns_var, .. } = &mut self.tree[statement].kind {
                *assigns_var = true;
            }
        }
    }

    /// Called on every cycle of the recursion, and for every item of a list.
    #[inline(always)]
    fn check_limits(&mut self) -> ParseResult<()> {
        self.step_count = self.step_count.wrapping_add(1);
        if self.limits.stack_exhausted() || self.step_count.is_multiple_of(4096) { self.poll_limits() } else { Ok(()) }
    }

    #[cold]
    fn poll_limits(&mut self) -> ParseResult<()> {
        if self.limits.stack_exhausted() {
            return self.abort_parse(CompileError::TooDeep);
        }
        let names = self.lexer.atoms.size_in_bytes() + self.analysis.size_in_bytes();
        self.limits
            .poll(self.tree.size_in_bytes() + self.preparse_data.size_in_bytes() + names)
            .or_else(|it| self.abort_parse(it))
    }

    #[cold]
    fn abort_parse<T>(&mut self, error: CompileError) -> ParseResult<T> {
        self.error = Some(error);
        Err(ParseFailed)
    }

    #[cold]
    #[inline(never)]
    fn report_error<T>(&mut self, offset: u32, message: &str) -> ParseResult<T> {
        self.abort_parse(CompileError::Syntax { message: message.to_owned(), offset })
    }

    /// Fails with `message`, in which `{}` is replaced by `name`.
    #[cold]
    #[inline(never)]
    fn report_error_with_name<T>(&mut self, offset: u32, message: &str, name: Atom) -> ParseResult<T> {
        self.report_error(offset, &message.replace("{}", &self.lexer.atoms.text(name)))
    }

    #[cold]
    #[inline(never)]
    fn report_unexpected_token<T>(&mut self) -> ParseResult<T> {
        let Lexeme { token, start, end, .. } = self.lexer.current;
        let text = String::from_utf8_lossy(self.lexer.slice(Span { start, end: end.max(start) }));
        let message = match token {
            Token::End => "Unexpected end of input".to_owned(),
            Token::Invalid => self.lexer.describe_error(),
            Token::Number | Token::BigInt => "Unexpected number".to_owned(),
            Token::String => "Unexpected string".to_owned(),
            Token::TemplateOpen | Token::TemplateClose => "Unexpected template string".to_owned(),
            Token::EscapedKeyword => "Keyword must not contain escaped characters".to_owned(),
            Token::Identifier | Token::PrivateName => format!("Unexpected identifier '{text}'"),
            _ => format!("Unexpected token '{text}'"),
        };
        self.report_error(start, &message)
    }

    #[inline(always)]
    fn token(&self) -> Token {
        self.lexer.current.token
    }

    #[inline(always)]
    fn token_start(&self) -> u32 {
        self.lexer.current.start
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.lexer.advance();
    }

    #[inline(always)]
    fn eat(&mut self, token: Token) -> bool {
        let found = self.token() == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline(always)]
    fn expect(&mut self, token: Token) -> ParseResult<()> {
        if self.eat(token) { Ok(()) } else { self.report_unexpected_token() }
    }

    /// Whether the current token is the contextual keyword `word`.
    #[inline(always)]
    fn at_contextual_keyword(&self, word: Atom) -> bool {
        is_contextual_keyword(self.lexer.current, word)
    }

    fn eat_contextual_keyword(&mut self, word: Atom) -> bool {
        let found = self.at_contextual_keyword(word);
        if found {
            self.advance();
        }
        found
    }

    fn expect_contextual_keyword(&mut self, word: Atom) -> ParseResult<()> {
        if self.eat_contextual_keyword(word) { Ok(()) } else { self.report_unexpected_token() }
    }

    /// Whether a statement may end here.
    #[inline]
    fn at_statement_end(&self) -> bool {
        matches!(self.token(), Token::Semicolon | Token::RightBrace | Token::End) || self.lexer.current.after_newline
    }

    #[inline]
    fn expect_semicolon(&mut self) -> ParseResult<()> {
        if self.eat(Token::Semicolon) || self.at_statement_end() { Ok(()) } else { self.report_unexpected_token() }
    }

    /// Consumes the comma after a list item, unless the current token is `end`.
    #[inline(always)]
    fn expect_separator(&mut self, end: Token) -> ParseResult<()> {
        if self.token() == end { Ok(()) } else { self.expect(Token::Comma) }
    }

    #[inline(always)]
    fn is_strict(&self) -> bool {
        self.context.has(ParseContext::STRICT)
    }

    #[inline(always)]
    fn add_expression_at(&mut self, kind: ExprKind, start: u32, position: u32) -> ExprId {
        self.tree.expressions.push(Expr { kind, start, position, parenthesized: false });
        ExprId(self.tree.expressions.len() as u32 - 1)
    }

    #[inline(always)]
    fn add_expression(&mut self, kind: ExprKind, start: u32) -> ExprId {
        self.add_expression_at(kind, start, start)
    }

    #[inline(always)]
    fn add_statement(&mut self, kind: StmtKind, start: u32) -> StmtId {
        self.tree.statements.push(Stmt { kind, start });
        StmtId(self.tree.statements.len() as u32 - 1)
    }

    fn create_single_statement_list(&mut self, statement: StmtId) -> List<StmtId> {
        let list = self.tree.statement_lists.open();
        self.tree.statement_lists.push(statement);
        self.tree.statement_lists.close(list)
    }

    /// Checks a name that is used as a variable or a label.
    #[inline(always)]
    fn check_identifier(&mut self, name: Atom, offset: u32) -> ParseResult<()> {
        if name.is_contextual() { self.check_contextual_identifier(name, offset) } else { Ok(()) }
    }

    fn check_contextual_identifier(&mut self, name: Atom, offset: u32) -> ParseResult<()> {
        let reserved = match name {
            Atom::YIELD => self.context.has(ParseContext::YIELD | ParseContext::STRICT),
            Atom::AWAIT => self.context.has(ParseContext::AWAIT | ParseContext::MODULE | ParseContext::STATIC_BLOCK),
            _ => name.keyword().is_some() || self.is_strict() && name.is_reserved_in_strict_code(),
        };
        if reserved { self.report_error_with_name(offset, "Unexpected reserved word '{}'", name) } else { Ok(()) }
    }

    /// Checks a name that is declared or assigned.
    #[inline(always)]
    fn check_binding_name(&mut self, name: Atom, offset: u32) -> ParseResult<()> {
        if name.is_eval_or_arguments() && self.is_strict() {
            return self.report_error(offset, "Unexpected eval or arguments in strict mode");
        }
        self.check_identifier(name, offset)
    }

    fn parse_binding_name(&mut self) -> ParseResult<Atom> {
        let Lexeme { token: Token::Identifier, atom, start, .. } = self.lexer.current else {
            return self.report_unexpected_token();
        };
        self.check_binding_name(atom, start)?;
        self.advance();
        Ok(atom)
    }
}

#[inline(always)]
fn is_contextual_keyword(lexeme: Lexeme, word: Atom) -> bool {
    lexeme.token == Token::Identifier && lexeme.atom == word && !lexeme.has_irregular_syntax
}
