//! What a module imports and exports.

use crate::Text;

/// An index into [`ModuleInfo::requests`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct RequestIndex(pub u32);

/// The index of the cell of an imported or exported variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct CellIndex(pub u32);

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ModuleRequest {
    pub specifier: Text,
    pub attributes: Vec<(Text, Text)>,
}

/// A binding of another module: its export `name` or, if that is `None`, its namespace object.
#[derive(Clone, Debug)]
pub struct ImportedBinding {
    pub request: RequestIndex,
    pub name: Option<Text>,
    /// The source offset at which a resolution failure is reported.
    pub offset: u32,
}

#[derive(Clone, Debug)]
pub enum Export {
    Local(CellIndex),
    Indirect(ImportedBinding),
}

#[derive(Default, Debug)]
pub struct ModuleInfo {
    /// Distinct, and in source order.
    pub requests: Vec<ModuleRequest>,
    /// The imports take the first cells, in this order. The module's own cells follow.
    pub imports: Vec<ImportedBinding>,
    pub cell_count: u32,
    pub exports: Vec<(Text, Export)>,
    pub star_exports: Vec<RequestIndex>,
}
