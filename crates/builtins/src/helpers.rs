//! The functions and private symbols that self-hosted built-ins call as `$name(...)`. Scripts cannot reach them.

use propfan_vm::{Attributes, BuiltinId, Class, Member, symbols};

use super::array;
use super::collections::iteration;
use crate::string;
use crate::typed_array;

macro_rules! private_symbol {
    ($name:literal, $key:expr) => {
        Member::Data { name: $name, make: |cx, _| $key.to_value(cx), attributes: Attributes::NONE }
    };
}

pub(crate) static HELPERS: Class = Class {
    parent: None,
    members: &[
        private_symbol!("iteratedArray", symbols::iterated_array),
        private_symbol!("iteratedMap", symbols::iterated_map),
        private_symbol!("iteratedSet", symbols::iterated_set),
        private_symbol!("iteratedString", symbols::iterated_string),
        private_symbol!("deletedEntry", symbols::deleted_entry),
        private_symbol!("iterationIndex", symbols::iteration_index),
        private_symbol!("iterationKind", symbols::iteration_kind),
        Member::method("collect", 1, super::collect::collect_helper),
        Member::method("toLength", 1, |cx, args| args.get(0).to_length(cx).map(Into::into)),
        Member::method_with_id(BuiltinId::StringCharCodeAt, "charCodeAt", 1, string::char_code_at),
        Member::method("codePointSubstring", 2, string::code_point_substring_helper),
        Member::method_with_own_entry("tryCreateArray", 2, array::create::try_create_array_helper),
        Member::method("speciesCreate", 2, array::create::species_create_helper),
        Member::method("constructOrCreate", 2, array::create::construct_or_create_helper),
        Member::method("tryFromFast", 2, array::create::try_from_fast),
        Member::method("appendFlattened", 3, array::copy::append_flattened),
        Member::method_with_id(BuiltinId::ValidTypedLength, "typedLength", 1, typed_array::get_length_helper),
        Member::method("typedSource", 3, typed_array::create::get_source_helper),
        Member::method("typedCreate", 2, typed_array::create::create_helper),
        Member::method("typedSpeciesCreate", 2, typed_array::create::species_create_helper),
        Member::method("typedFill", 3, typed_array::create::fill_helper),
        Member::method("startSetIteration", 1, iteration::start_iteration::<1>),
        Member::method("startMapIteration", 1, iteration::start_iteration::<2>),
        Member::method("forwardSetPosition", 2, iteration::forward_position::<1>),
        Member::method("forwardMapPosition", 2, iteration::forward_position::<2>),
    ],
    ..Class::EMPTY
};
