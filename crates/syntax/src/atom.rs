//! Interned names. The reserved words come first, so one lookup both interns a name and classifies it.

use std::borrow::Cow;
use std::sync::LazyLock;

use crate::token::Token;

/// A name, meaningful only with the [`Atoms`] of one parse. Private names include their `#`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Atom(u32);

macro_rules! predefined {
    (reserved { $($keyword:ident $token:ident $word:literal)* } names { $($name:ident $text:literal)* }) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Predefined { $($keyword,)* $($name,)* }

        impl Atom {
            $(pub const $keyword: Atom = Atom(Predefined::$keyword as u32);)*
            $(pub const $name: Atom = Atom(Predefined::$name as u32);)*
        }

        const KEYWORDS: &[Token] = &[$(Token::$token),*];
        const PREDEFINED: &[&str] = &[$($word,)* $($text,)*];
    };
}

predefined! {
    reserved {
        BREAK Break "break" CASE Case "case" CATCH Catch "catch" CLASS Class "class" CONST Const "const"
        CONTINUE Continue "continue" DEBUGGER Debugger "debugger" DEFAULT Default "default" DELETE Delete "delete"
        DO Do "do" ELSE Else "else" ENUM Enum "enum" EXPORT Export "export" EXTENDS Extends "extends"
        FALSE False "false" FINALLY Finally "finally" FOR For "for" FUNCTION Function "function" IF If "if"
        IMPORT Import "import" IN In "in" INSTANCEOF InstanceOf "instanceof" NEW New "new" NULL Null "null"
        RETURN Return "return" SUPER Super "super" SWITCH Switch "switch" THIS This "this" THROW Throw "throw"
        TRUE True "true" TRY Try "try" TYPEOF TypeOf "typeof" VAR Var "var" VOID Void "void" WHILE While "while"
        WITH With "with"
    }
    names {
        IMPLEMENTS "implements" INTERFACE "interface" LET "let" PACKAGE "package" PRIVATE "private"
        PROTECTED "protected" PUBLIC "public" STATIC "static" YIELD "yield"
        AWAIT "await" ASYNC "async" ARGUMENTS "arguments" EVAL "eval"
        AS "as" CONSTRUCTOR "constructor" PRIVATE_CONSTRUCTOR "#constructor" FROM "from" GET "get" META "meta" OF "of"
        PROTO "__proto__" PROTOTYPE "prototype" SET "set" TARGET "target" UNDEFINED "undefined" USING "using"
        // Internal variables, whose names are not valid identifiers.
        NEW_TARGET ".new.target" CALLEE ".callee" HOME_OBJECT ".home" FIELDS ".fields" WITH_OBJECT ".with"
        VARIABLE_OBJECT ".variables" MODULE ".module" DEFAULT_EXPORT ".default" PLACEHOLDER ".unread"
    }
}

impl Atom {
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn keyword(self) -> Option<Token> {
        KEYWORDS.get(self.index()).copied()
    }

    pub(crate) fn is_reserved_in_strict_code(self) -> bool {
        (Atom::IMPLEMENTS.0..=Atom::YIELD.0).contains(&self.0)
    }

    pub(crate) fn is_eval_or_arguments(self) -> bool {
        self == Atom::EVAL || self == Atom::ARGUMENTS
    }

    /// Whether the name is a keyword or is restricted in some contexts. False for most identifiers.
    pub(crate) fn is_contextual(self) -> bool {
        self.0 <= Atom::EVAL.0
    }
}

/// A hash table entry. The `digest` of a name of up to eight bytes is the name itself, so most lookups compare no text.
#[derive(Clone, Copy)]
struct Entry {
    digest: u64,
    length: u32,
    atom: Atom,
}

const VACANT: Entry = Entry { digest: 0, length: 0, atom: Atom(0) };
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// The atom table of one parse.
#[derive(Clone)]
pub struct Atoms<'s> {
    /// Open addressing, at most half full.
    table: Vec<Entry>,
    /// The names that follow the predefined ones.
    names: Vec<Cow<'s, [u8]>>,
}

impl<'s> Atoms<'s> {
    pub(crate) fn new() -> Atoms<'s> {
        static SEEDED: LazyLock<Vec<Entry>> = LazyLock::new(|| {
            let mut table = vec![VACANT; 256];
            for (index, name) in PREDEFINED.iter().enumerate() {
                let (digest, length) = (compute_digest(name.as_bytes()), name.len() as u32);
                insert_entry(&mut table, Entry { digest, length, atom: Atom(index as u32) });
            }
            table
        });
        Atoms { table: SEEDED.clone(), names: Vec::with_capacity(56) }
    }

    pub fn count(&self) -> usize {
        PREDEFINED.len() + self.names.len()
    }

    /// The name as UTF-8.
    pub fn bytes(&self, atom: Atom) -> &[u8] {
        match atom.index().checked_sub(PREDEFINED.len()) {
            Some(index) => &self.names[index],
            None => PREDEFINED[atom.index()].as_bytes(),
        }
    }

    pub fn text(&self, atom: Atom) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(atom))
    }

    /// Interns `rest[..length]`. The bytes after the name allow a whole-word load.
    #[inline(always)]
    pub(crate) fn intern_prefix(&mut self, rest: &'s [u8], length: usize) -> Atom {
        let name = &rest[..length];
        let digest = match rest.first_chunk() {
            Some(&word) if length <= 8 => u64::from_le_bytes(word) & (u64::MAX >> (64 - 8 * length)),
            _ => compute_digest(name),
        };
        self.find_atom(name, digest).unwrap_or_else(|| self.add_atom(Cow::Borrowed(name), digest))
    }

    pub(crate) fn intern_owned(&mut self, name: Vec<u8>) -> Atom {
        let digest = compute_digest(&name);
        self.find_atom(&name, digest).unwrap_or_else(|| self.add_atom(Cow::Owned(name), digest))
    }

    #[inline(always)]
    fn find_atom(&self, name: &[u8], digest: u64) -> Option<Atom> {
        let mut index = bucket_index(digest);
        loop {
            let entry = self.table[index & (self.table.len() - 1)];
            if entry.digest == digest
                && entry.length as usize == name.len()
                && (name.len() <= 8 || self.bytes(entry.atom) == name)
            {
                return Some(entry.atom);
            }
            if entry.length == 0 {
                return None;
            }
            index += 1;
        }
    }

    #[inline(never)]
    fn add_atom(&mut self, name: Cow<'s, [u8]>, digest: u64) -> Atom {
        let atom = Atom(self.count() as u32);
        if self.count() * 2 >= self.table.len() {
            let larger = vec![VACANT; self.table.len() * 4];
            for entry in std::mem::replace(&mut self.table, larger).into_iter().filter(|entry| entry.length != 0) {
                insert_entry(&mut self.table, entry);
            }
        }
        insert_entry(&mut self.table, Entry { digest, length: name.len() as u32, atom });
        self.names.push(name);
        atom
    }

    pub(crate) fn size_in_bytes(&self) -> usize {
        size_of_val(&self.table[..]) + size_of_val(&self.names[..])
    }
}

#[inline(always)]
fn bucket_index(digest: u64) -> usize {
    ((digest ^ digest >> 32).wrapping_mul(MULTIPLIER) >> 32) as usize
}

fn insert_entry(table: &mut [Entry], entry: Entry) {
    let mask = table.len() - 1;
    let mut index = bucket_index(entry.digest) & mask;
    while table[index].length != 0 {
        index = (index + 1) & mask;
    }
    table[index] = entry;
}

#[inline]
fn compute_digest(name: &[u8]) -> u64 {
    let mix = |sum: u64, word: &[u8; 8]| sum.wrapping_mul(MULTIPLIER).rotate_left(29) ^ u64::from_le_bytes(*word);
    match name.last_chunk() {
        Some(&last) if name.len() > 8 => name.as_chunks().0.iter().fold(u64::from_le_bytes(last), mix),
        _ => name.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
