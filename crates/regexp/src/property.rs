//! The sets that escapes name: `\d`, `\s`, `\w` and Unicode properties.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use icu_properties::props::{BasicEmoji, GeneralCategory, GeneralCategoryGroup, Script};
use icu_properties::script::ScriptWithExtensions;
use icu_properties::{CodePointMapData, CodePointSetData, CodePointSetDataBorrowed, EmojiSetData, PropertyParser};

use crate::charset::{CharSet, MAX_CODE_POINT};

#[derive(Clone, Copy)]
pub(crate) enum Property {
    Digit,
    Space,
    Word,
    Any,
    Ascii,
    Category(GeneralCategoryGroup),
    Script(Script),
    ScriptExtensions(Script),
    Binary(CodePointSetDataBorrowed<'static>),
}

impl Property {
    /// Parses the text between the braces of `\p{…}`.
    pub fn parse(expression: &str) -> Option<Property> {
        let category = |name| PropertyParser::<GeneralCategoryGroup>::new().get_strict(name).map(Property::Category);
        match expression.split_once('=') {
            Some(("General_Category" | "gc", value)) => category(value),
            Some(("Script" | "sc", value)) => parse_script(value).map(Property::Script),
            Some(("Script_Extensions" | "scx", value)) => parse_script(value).map(Property::ScriptExtensions),
            Some(_) => None,
            None => match expression {
                "Any" => Some(Property::Any),
                "ASCII" => Some(Property::Ascii),
                "Assigned" => Some(Property::Category(GeneralCategoryGroup::Unassigned.complement())),
                "space" => Property::parse("White_Space"),
                name => {
                    category(name).or_else(|| CodePointSetData::new_for_ecma262(name.as_bytes()).map(Property::Binary))
                }
            },
        }
    }

    pub fn members(self) -> CharSet {
        match self {
            Property::Digit => CharSet::range(0x30, 0x39),
            Property::Word => CharSet::from_ranges([(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)]),
            Property::Space => {
                let singles = [0x20, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF].map(|c| (c, c));
                CharSet::from_ranges(singles.into_iter().chain([(0x9, 0xD), (0x2000, 0x200A), (0x2028, 0x2029)]))
            }
            Property::Any => CharSet::range(0, MAX_CODE_POINT),
            Property::Ascii => CharSet::range(0, 0x7F),
            Property::Category(group) => {
                let in_group = category_ranges().iter().filter(|range| group.contains(range.value));
                collect_ranges(in_group.map(|range| range.range.clone()))
            }
            Property::Script(script) => collect_ranges(CodePointMapData::<Script>::new().iter_ranges_for_value(script)),
            Property::ScriptExtensions(script) => {
                collect_ranges(ScriptWithExtensions::new().get_script_extensions_ranges(script))
            }
            Property::Binary(set) => collect_ranges(set.iter_ranges()),
        }
    }
}

/// Walking ICU's trie takes far longer than compiling a pattern, so it is done once.
fn category_ranges() -> &'static [CategoryRange] {
    static RANGES: OnceLock<Vec<CategoryRange>> = OnceLock::new();
    let ranges = || CodePointMapData::<GeneralCategory>::new().iter_ranges();
    RANGES.get_or_init(|| ranges().map(|it| CategoryRange { range: it.range, value: it.value }).collect())
}

struct CategoryRange {
    range: RangeInclusive<u32>,
    value: GeneralCategory,
}

/// ICU also knows ISO 15924 codes that Unicode gives to no character, such as `Zsye`.
fn parse_script(name: &str) -> Option<Script> {
    let script = PropertyParser::<Script>::new().get_strict(name)?;
    CodePointMapData::<Script>::new().iter_ranges_for_value(script).next().map(|_| script)
}

fn collect_ranges(ranges: impl Iterator<Item = RangeInclusive<u32>>) -> CharSet {
    CharSet::from_ranges(ranges.map(RangeInclusive::into_inner))
}

pub(crate) fn line_terminators() -> CharSet {
    CharSet::from_ranges([(0xA, 0xA), (0xD, 0xD), (0x2028, 0x2029)])
}

/// <https://tc39.es/ecma262/#table-binary-unicode-properties-of-strings>
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StringProperty {
    Basic,
    Keycap,
    Modifier,
    Flag,
    Tag,
    Joined,
    AnyEmoji,
}

impl StringProperty {
    pub fn parse(name: &str) -> Option<StringProperty> {
        Some(match name {
            "Basic_Emoji" => StringProperty::Basic,
            "Emoji_Keycap_Sequence" => StringProperty::Keycap,
            "RGI_Emoji_Modifier_Sequence" => StringProperty::Modifier,
            "RGI_Emoji_Flag_Sequence" => StringProperty::Flag,
            "RGI_Emoji_Tag_Sequence" => StringProperty::Tag,
            "RGI_Emoji_ZWJ_Sequence" => StringProperty::Joined,
            "RGI_Emoji" => StringProperty::AnyEmoji,
            _ => return None,
        })
    }

    pub fn members(self) -> Vec<Vec<u32>> {
        let code_points = |text: &str| text.chars().map(u32::from).collect::<Vec<_>>();
        let includes = |kind| self == kind || self == StringProperty::AnyEmoji;
        let listed = include_str!(concat!(env!("OUT_DIR"), "/emoji.txt")).lines().map(code_points);
        let mut members: Vec<_> =
            listed.filter(|emoji| StringProperty::classify_sequence(emoji).is_some_and(includes)).collect();
        if includes(StringProperty::Basic) {
            let basic = EmojiSetData::new::<BasicEmoji>().static_to_owned();
            let basic = basic.to_code_point_inversion_list_string_list();
            members.extend(basic.code_points().iter_chars().map(|c| vec![c.into()]));
            members.extend(basic.strings().iter().map(code_points));
        }
        members
    }

    /// Classifies an emoji sequence by its form in UTS #51.
    fn classify_sequence(emoji: &[u32]) -> Option<StringProperty> {
        match emoji {
            _ if emoji.contains(&0x200D) => Some(StringProperty::Joined),
            [.., 0x20E3] => Some(StringProperty::Keycap),
            [.., 0xE007F] => Some(StringProperty::Tag),
            [_, 0x1F1E6..=0x1F1FF] => Some(StringProperty::Flag),
            [_, 0x1F3FB..=0x1F3FF] => Some(StringProperty::Modifier),
            _ => None,
        }
    }
}
