//! Describes invalidations: optimized code that was discarded because a compilation dependency no longer holds.

use propfan_vm::{CompilationDependency, Representation, Shape};

use super::{FindingText, descriptions};
use crate::catalog::display_name;

const MAX_NAMES: usize = 3;

fn describe_representation(representation: Representation) -> &'static str {
    match representation {
        Representation::INT => "32-bit integers",
        Representation::DOUBLE => "fractional numbers",
        Representation::NUMBER => "numbers",
        Representation::CELL => "objects and strings",
        _ => "values of one kind",
    }
}

fn describe_field(field: Shape) -> String {
    field.key().map_or("A field".into(), |key| format!("The field `{key}`"))
}

/// Describes the change that invalidated `dependency`. `discarded` names the functions whose code depended on it.
pub(super) fn describe_invalidation(dependency: CompilationDependency, discarded: &[&str]) -> FindingText {
    const STABLE_REPRESENTATION_ADVICE: &str = "Start it with a value of the kind that it will hold.";
    const MUTATE_EARLY_ADVICE: &str = "Make such changes before the hot code runs.";
    const PROPERTY_CELL_SUBJECT: &str = "A global or a prototype's property";
    let (change, advice) = match dependency {
        CompilationDependency::StableShape(shape) => (
            format!("No object that was {} had changed its shape until here", descriptions::describe_shape(shape)),
            Some(descriptions::SINGLE_SHAPE_ADVICE),
        ),
        CompilationDependency::FieldRepresentation(shape, representation) => (
            format!("{} held only {} until here", describe_field(shape), describe_representation(representation)),
            Some(STABLE_REPRESENTATION_ADVICE),
        ),
        CompilationDependency::ConstantField(shape) => {
            (format!("{} was never overwritten until here", describe_field(shape)), None)
        }
        CompilationDependency::Prototype(..) => ("A prototype chain changes here".into(), Some(MUTATE_EARLY_ADVICE)),
        CompilationDependency::CellValue(_, value) => (
            format!("{PROPERTY_CELL_SUBJECT} was always {} until here", descriptions::describe_value(value)),
            Some(MUTATE_EARLY_ADVICE),
        ),
        CompilationDependency::CellRepresentation(_, representation)
        | CompilationDependency::CellFastStores(_, representation) => (
            format!(
                "{PROPERTY_CELL_SUBJECT}, which held only {}, changes here",
                describe_representation(representation)
            ),
            Some(STABLE_REPRESENTATION_ADVICE),
        ),
        CompilationDependency::SingleClosure(code) => {
            (format!("`{}` had only one closure until here", display_name(code.template())), None)
        }
        CompilationDependency::InstanceShape(function, _) => (
            format!("The `prototype` of {} is replaced here", descriptions::describe_value(function.into())),
            Some(MUTATE_EARLY_ADVICE),
        ),
    };
    let mut names: Vec<_> = discarded.iter().take(MAX_NAMES).map(|name| format!("`{name}`")).collect();
    names.extend((discarded.len() > MAX_NAMES).then(|| format!("{} more", discarded.len() - MAX_NAMES)));
    let names = descriptions::join_with_conjunction(&names, "and");
    FindingText {
        advice,
        ..FindingText::new(format!("{change}. The optimized code of {names} relied on that, and was discarded."))
    }
}
