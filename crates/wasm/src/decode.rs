//! Validates a whole module, and decodes the sections that instantiation and compilation need into a [`ModuleInfo`].

use std::ops::Range;
use std::sync::Arc;

use propfan_codegen::define_index;
use propfan_codegen::index::Table;
use wasmparser::{
    BinaryReader, ConstExpr, ExternalKind, Name, Parser, Payload, TypeRef, ValidPayload, Validator, WasmFeatures,
};

use crate::types::{self, DefinedType, GlobalType, HeapType, Limits, TableType, TypeRegistry, ValType};
use crate::validate::{DecodeError, ValidationLimits, validate_in_parallel};

define_index!(pub FunctionIndex, "function");
define_index!(pub TableIndex, "table");
define_index!(pub MemoryIndex, "memory");
define_index!(pub GlobalIndex, "global");
define_index!(pub TagIndex, "tag");

const FEATURES: WasmFeatures =
    WasmFeatures::WASM3.difference(WasmFeatures::THREADS).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// A byte range in the module's binary.
pub type Span = Range<usize>;

/// The index of an importable or exportable definition.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Entity {
    Function(FunctionIndex),
    Table(TableIndex),
    Memory(MemoryIndex),
    Global(GlobalIndex),
    Tag(TagIndex),
}

impl Entity {
    pub(crate) fn kind_name(self) -> &'static str {
        match self {
            Entity::Function(_) => "function",
            Entity::Table(_) => "table",
            Entity::Memory(_) => "memory",
            Entity::Global(_) => "global",
            Entity::Tag(_) => "tag",
        }
    }
}

pub struct Import {
    pub module: Box<str>,
    pub name: Box<str>,
    pub entity: Entity,
}

impl std::fmt::Display for Import {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} import {:?} {:?}", self.entity.kind_name(), self.module, self.name)
    }
}

pub struct Export {
    pub name: Box<str>,
    pub entity: Entity,
}

/// The kinds of instruction that validation found in a function body.
#[derive(Clone, Copy, Default)]
pub(crate) struct BodySummary {
    pub has_calls: bool,
    pub(crate) has_tail_calls: bool,
    pub has_loops: bool,
}

pub struct FunctionInfo {
    pub ty: Arc<DefinedType>,
    /// Empty for an import.
    pub body: Span,
    pub(crate) summary: BodySummary,
}

pub(crate) struct TableInfo {
    pub ty: TableType,
    pub initializer: Option<Span>,
}

pub(crate) struct GlobalInfo {
    pub ty: GlobalType,
    /// `None` for an import.
    pub initializer: Option<Span>,
    /// Whether the global has its own cell: it is imported or exported, or holds a reference that the collector must
    /// trace.
    pub is_boxed: bool,
}

pub(crate) enum SegmentMode<I> {
    Passive,
    Declared,
    /// The target table or memory, and the constant expression for the offset.
    Active(I, Span),
}

pub(crate) enum SegmentItems {
    Functions(Box<[FunctionIndex]>),
    Expressions(Box<[Span]>),
}

impl SegmentItems {
    pub fn count(&self) -> usize {
        match self {
            SegmentItems::Functions(functions) => functions.len(),
            SegmentItems::Expressions(expressions) => expressions.len(),
        }
    }
}

pub(crate) struct ElementSegment {
    pub mode: SegmentMode<TableIndex>,
    pub items: SegmentItems,
}

pub(crate) struct DataSegment {
    pub mode: SegmentMode<MemoryIndex>,
    pub(crate) bytes: Span,
}

/// A validated module. In each index space, imports come first.
#[derive(Default)]
pub struct ModuleInfo {
    pub(crate) bytes: Vec<u8>,
    pub(crate) types: Vec<Arc<DefinedType>>,
    pub imports: Vec<Import>,
    pub exports: Vec<Export>,
    pub functions: Table<FunctionIndex, FunctionInfo>,
    pub(crate) imported_functions: usize,
    pub(crate) tables: Table<TableIndex, TableInfo>,
    pub(crate) memories: Table<MemoryIndex, Limits>,
    pub(crate) globals: Table<GlobalIndex, GlobalInfo>,
    pub(crate) tags: Table<TagIndex, Arc<DefinedType>>,
    pub(crate) start: Option<FunctionIndex>,
    pub(crate) elements: Vec<ElementSegment>,
    pub(crate) data: Vec<DataSegment>,
    pub(crate) custom_sections: Vec<(Box<str>, Span)>,
    pub(crate) has_tail_calls: bool,
}

pub(crate) fn to_span(range: Range<u64>) -> Span {
    range.start as usize..range.end as usize
}

fn expression_span(expression: &ConstExpr) -> Span {
    to_span(expression.get_binary_reader().range())
}

impl ModuleInfo {
    /// Validates and decodes `bytes`, and interns the module's types in `registry`.
    pub(crate) fn decode(
        bytes: Vec<u8>,
        registry: &mut TypeRegistry,
        limits: &ValidationLimits,
    ) -> Result<Self, DecodeError> {
        let (mut module, mut bodies) = (Self::default(), Vec::new());
        let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(FEATURES));
        parser.set_features(FEATURES);
        for payload in parser.parse_all(&bytes) {
            let payload = payload?;
            if (limits.should_stop)() {
                return Err(DecodeError::Stopped);
            }
            match validator.payload(&payload)? {
                ValidPayload::Func(function, body) => {
                    module.functions[FunctionIndex::new(function.index as usize)].body = to_span(body.range());
                    bodies.push((function, body));
                }
                _ => module.add_section(payload, registry)?,
            }
        }
        let summary = validate_in_parallel(bodies, limits)?;
        module.has_tail_calls = summary.iter().any(|summary| summary.has_tail_calls);
        let defined = &mut module.functions.values_mut()[module.imported_functions..];
        defined.iter_mut().zip(summary).for_each(|(function, summary)| function.summary = summary);
        Ok(Self { bytes, ..module })
    }

    pub fn reader(&self, span: &Span) -> BinaryReader<'_> {
        BinaryReader::new_features(&self.bytes[span.clone()], span.start as u64, FEATURES)
    }

    pub(crate) fn is_imported(&self, function: FunctionIndex) -> bool {
        function.index() < self.imported_functions
    }

    pub(crate) fn val_type(&self, ty: wasmparser::ValType) -> ValType {
        types::val_type(ty, &|index| HeapType::Defined(self.types[index as usize].id))
    }

    /// Estimates the memory that the decoded module occupies.
    pub fn size_in_bytes(&self) -> usize {
        let items = self.elements.iter().map(|segment| segment.items.count() * size_of::<Span>());
        let entries = self.imports.len() + self.exports.len() + self.functions.len() + self.globals.len();
        let segments = self.elements.len() + self.data.len() + self.custom_sections.len();
        self.bytes.len() + items.sum::<usize>() + 64 * (entries + segments)
    }

    /// Looks `function` up in the name section. That section is advisory, so a malformed one yields no names.
    pub fn function_name(&self, function: FunctionIndex) -> Option<&str> {
        self.function_names()?.find_map(|(index, name)| (index == function).then_some(name))
    }

    pub fn function_names(&self) -> Option<impl Iterator<Item = (FunctionIndex, &str)>> {
        let (_, section) = self.custom_sections.iter().find(|(name, _)| &**name == "name")?;
        let names = wasmparser::NameSectionReader::new(self.reader(section));
        let map = names
            .map_while(Result::ok)
            .find_map(|names| if let Name::Function(map) = names { Some(map) } else { None })?;
        let namings = map.into_iter().map_while(Result::ok).filter(|it| (it.index as usize) < self.functions.len());
        Some(namings.map(|naming| (FunctionIndex::new(naming.index as usize), naming.name)))
    }

    fn add_function(&mut self, ty: u32) -> FunctionIndex {
        self.functions.push(FunctionInfo {
            ty: self.types[ty as usize].clone(),
            body: 0..0,
            summary: BodySummary::default(),
        })
    }

    fn add_table(&mut self, ty: wasmparser::TableType, initializer: Option<Span>) -> TableIndex {
        let element = types::ref_type(ty.element_type, &|index| HeapType::Defined(self.types[index as usize].id));
        let limits = Limits { minimum: ty.initial, maximum: ty.maximum, is_64_bits: ty.table64 };
        self.tables.push(TableInfo { ty: TableType { element, limits }, initializer })
    }

    fn add_memory(&mut self, ty: wasmparser::MemoryType) -> MemoryIndex {
        self.memories.push(Limits { minimum: ty.initial, maximum: ty.maximum, is_64_bits: ty.memory64 })
    }

    fn add_global(&mut self, ty: wasmparser::GlobalType, initializer: Option<Span>) -> GlobalIndex {
        let ty = GlobalType { ty: self.val_type(ty.content_type), mutable: ty.mutable };
        self.globals.push(GlobalInfo { ty, is_boxed: initializer.is_none() || ty.ty.is_reference(), initializer })
    }

    fn add_tag(&mut self, ty: wasmparser::TagType) -> TagIndex {
        self.tags.push(self.types[ty.func_type_idx as usize].clone())
    }

    fn add_import(&mut self, import: wasmparser::Import) {
        let entity = match import.ty {
            TypeRef::Func(ty) | TypeRef::FuncExact(ty) => Entity::Function(self.add_function(ty)),
            TypeRef::Table(ty) => Entity::Table(self.add_table(ty, None)),
            TypeRef::Memory(ty) => Entity::Memory(self.add_memory(ty)),
            TypeRef::Global(ty) => Entity::Global(self.add_global(ty, None)),
            TypeRef::Tag(ty) => Entity::Tag(self.add_tag(ty)),
        };
        self.imported_functions = self.functions.len();
        self.imports.push(Import { module: import.module.into(), name: import.name.into(), entity });
    }

    fn add_export(&mut self, export: wasmparser::Export) {
        let index = export.index as usize;
        let entity = match export.kind {
            ExternalKind::Func | ExternalKind::FuncExact => Entity::Function(FunctionIndex::new(index)),
            ExternalKind::Table => Entity::Table(TableIndex::new(index)),
            ExternalKind::Memory => Entity::Memory(MemoryIndex::new(index)),
            ExternalKind::Global => Entity::Global(GlobalIndex::new(index)),
            ExternalKind::Tag => Entity::Tag(TagIndex::new(index)),
        };
        if let Entity::Global(global) = entity {
            self.globals[global].is_boxed = true;
        }
        self.exports.push(Export { name: export.name.into(), entity });
    }

    fn add_elements(&mut self, segment: wasmparser::Element) -> wasmparser::Result<()> {
        use wasmparser::{ElementItems, ElementKind};
        let mode = match segment.kind {
            ElementKind::Passive => SegmentMode::Passive,
            ElementKind::Declared => SegmentMode::Declared,
            ElementKind::Active { table_index, offset_expr } => {
                SegmentMode::Active(TableIndex::new(table_index.unwrap_or(0) as usize), expression_span(&offset_expr))
            }
        };
        let items = match segment.items {
            ElementItems::Functions(functions) => SegmentItems::Functions(
                functions
                    .into_iter()
                    .map(|index| Ok(FunctionIndex::new(index? as usize)))
                    .collect::<wasmparser::Result<_>>()?,
            ),
            ElementItems::Expressions(_, items) => SegmentItems::Expressions(
                items.into_iter().map(|item| Ok(expression_span(&item?))).collect::<wasmparser::Result<_>>()?,
            ),
        };
        self.elements.push(ElementSegment { mode, items });
        Ok(())
    }

    fn add_data(&mut self, segment: wasmparser::Data) {
        let mode = match segment.kind {
            wasmparser::DataKind::Passive => SegmentMode::Passive,
            wasmparser::DataKind::Active { memory_index, offset_expr } => {
                SegmentMode::Active(MemoryIndex::new(memory_index as usize), expression_span(&offset_expr))
            }
        };
        let end = segment.range.end as usize;
        self.data.push(DataSegment { mode, bytes: end - segment.data.len()..end });
    }

    fn add_section(&mut self, payload: Payload, registry: &mut TypeRegistry) -> wasmparser::Result<()> {
        fn for_each_item<T, R>(
            items: impl IntoIterator<Item = wasmparser::Result<T>>,
            mut add: impl FnMut(T) -> R,
        ) -> wasmparser::Result<()> {
            items.into_iter().try_for_each(|item| item.map(|item| _ = add(item)))
        }
        match payload {
            Payload::TypeSection(groups) => {
                for_each_item(groups, |group| registry.intern_group(&group, &mut self.types))?
            }
            Payload::ImportSection(imports) => for_each_item(imports.into_imports(), |import| self.add_import(import))?,
            Payload::FunctionSection(types) => for_each_item(types, |ty| self.add_function(ty))?,
            Payload::TableSection(tables) => for_each_item(tables, |table| match table.init {
                wasmparser::TableInit::RefNull => self.add_table(table.ty, None),
                wasmparser::TableInit::Expr(initializer) => {
                    self.add_table(table.ty, Some(expression_span(&initializer)))
                }
            })?,
            Payload::MemorySection(memories) => for_each_item(memories, |ty| self.add_memory(ty))?,
            Payload::TagSection(tags) => for_each_item(tags, |ty| self.add_tag(ty))?,
            Payload::GlobalSection(globals) => {
                for_each_item(globals, |global| self.add_global(global.ty, Some(expression_span(&global.init_expr))))?
            }
            Payload::ExportSection(exports) => for_each_item(exports, |export| self.add_export(export))?,
            Payload::StartSection { func, .. } => self.start = Some(FunctionIndex::new(func as usize)),
            Payload::ElementSection(segments) => {
                segments.into_iter().try_for_each(|segment| self.add_elements(segment?))?
            }
            Payload::DataSection(segments) => for_each_item(segments, |segment| self.add_data(segment))?,
            Payload::CustomSection(section) => {
                self.custom_sections.push((section.name().into(), to_span(section.data_range())))
            }
            _ => {}
        }
        Ok(())
    }
}
