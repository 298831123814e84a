//! Reports polymorphic and megamorphic property accesses.

use propfan_vm::Code;
use propfan_vm::bytecode::{Instruction, Pc};

use super::{FindingText, Findings, descriptions};
use crate::catalog::{CodePosition, FunctionId};
use crate::profile::Profile;
use crate::report::Kind;

pub(super) fn add_property_sites(findings: &mut Findings, function: FunctionId, code: Code, profile: &Profile) {
    use Instruction::*;
    for (op, pc) in code.code_block().ops.iter().zip(0..) {
        let verb = match op.instruction {
            GetNamed { .. } | GetKeyed { .. } | GetPrivate { .. } => "read",
            SetNamed { .. } | SetKeyed { .. } | SetPrivate { .. } => "write",
            _ => continue,
        };
        let site = code.code_block().property_site(op);
        let count = site.cases().count();
        let (kind, amount, consequence) = match count {
            _ if site.is_megamorphic() => (Kind::Megamorphic, "more than ", "is a look-up in a table"),
            2.. if site.key.get().is_some() => (Kind::Polymorphic, "", "first tests which it is"),
            _ => continue,
        };
        let (object, key) = (
            descriptions::describe_accessed_object(code, Pc(pc)),
            site.key.get().map_or(String::new(), |key| format!(" of `{key}`")),
        );
        let text = FindingText {
            message: format!("{object} has {amount}{count} shapes here, so each {verb}{key} {consequence}."),
            advice: Some(descriptions::shape_advice(site.cases().filter_map(|case| case.receiver_shape()))),
            shapes: site.cases().map(|case| descriptions::describe_receiver(&case)).collect(),
        };
        findings.add(
            kind,
            CodePosition { function, instruction: Some(pc) },
            text,
            profile.time_in(function, pc..pc + 1),
        );
    }
}
