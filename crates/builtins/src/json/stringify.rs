//! `JSON.stringify`: <https://tc39.es/ecma262/#sec-json.stringify>.

use std::cell::Cell;
use std::ops::Range;

use propfan_vm::number::with_number_text;
use propfan_vm::{
    Boxed, Completion, Context, JsString, List, Managed, Native, Object, PropertyCell, PropertyKey, Shape, ShapeFlags,
    Slot, StringBuilder, Trace, Units, Unpacked, Value, Wrapper, names,
};
use rustc_hash::FxHashSet;

use super::{CodeUnit, RawJson, create_root_holder};
use crate::state::LibraryState;
use crate::string::{code_point_at, is_surrogate};

const MAX_GAP: usize = 10;

/// The precomputed keys and slots for serializing objects of one shape, which has only enumerable data properties.
#[derive(Trace)]
struct Layout {
    /// Keeps the keys in `properties` alive.
    shape: Shape,
    /// While this cell is valid, no prototype has a `toJSON` property.
    no_to_json: PropertyCell,
    #[unsafe_untraced("`shape` keeps the keys alive")]
    properties: Vec<LayoutProperty>,
    /// Each key as `,"key":`.
    labels: Vec<u8>,
}

struct LayoutProperty {
    key: PropertyKey,
    slot: Slot,
    label: Range<usize>,
}

impl Managed for Layout {}

/// A direct-mapped cache of layouts, indexed by shape id.
#[derive(Trace)]
pub(crate) struct JsonLayouts([Cell<Option<Boxed<Layout>>>; 127]);

impl Default for JsonLayouts {
    fn default() -> JsonLayouts {
        JsonLayouts([const { Cell::new(None) }; _])
    }
}

impl Layout {
    /// Returns `None` if `shape` has or inherits `toJSON`, or has a key that is long, is not Latin-1 or needs escaping.
    #[inline(never)]
    fn new(cx: &Context, shape: Shape) -> Option<Boxed<Layout>> {
        let no_to_json = shape.inherited_cell(cx, names::toJSON).filter(|cell| cell.property().is_none())?;
        let (mut properties, mut labels) = (Vec::new(), Vec::new());
        for field in shape.fields() {
            let key = field.key().filter(|&key| key != names::toJSON)?;
            let Some(name) = key.as_string() else { continue };
            let Units::Latin1(name) = name.units(cx) else { return None };
            if name.len() > 256 || u8::unescaped_prefix_length(name) < name.len() {
                return None;
            }
            let start = labels.len();
            labels.extend([b",\"", name, b"\":"].into_iter().flatten());
            properties.push(LayoutProperty { key, slot: field.slot(), label: start..labels.len() });
        }
        Some(Boxed::new(cx, Layout { shape, no_to_json, properties, labels }))
    }
}

pub(super) fn stringify(cx: &Context, value: Value, replacer: Value, space: Value) -> Completion {
    let keys = match replacer.as_object() {
        Some(list) if !list.is_callable() && list.is_array(cx)? => Some(create_property_list(cx, list)?),
        _ => None,
    };
    let (gap, replacer) = (compute_gap(cx, space)?, Some(replacer).filter(|replacer| replacer.is_callable()));
    let layouts = (keys.is_none() && replacer.is_none())
        .then(|| LibraryState::of(cx).json_layouts.get_or_init(Box::default).as_ref());
    let mut writer = Serializer {
        cx,
        out: StringBuilder::new(cx),
        gap,
        replacer,
        keys: keys.as_deref(),
        layouts,
        stack: List::new(),
    };
    let holder = if replacer.is_some() { create_root_holder(cx, value).into() } else { Value::UNDEFINED };
    if writer.serialize_property(holder, names::EMPTY, value)? {
        Ok(writer.out.finish()?.into())
    } else {
        Ok(Value::UNDEFINED)
    }
}

/// Converts a Number or String wrapper object to its primitive. Returns any other `value` unchanged.
fn unwrap_number_or_string(cx: &Context, value: Value) -> Completion {
    match Wrapper::unwrap(value).unpack() {
        Unpacked::Number(_) => Ok(value.to_number(cx)?.into()),
        Unpacked::String(_) => Ok(value.to_js_string(cx)?.into()),
        _ => Ok(value),
    }
}

fn create_property_list(cx: &Context, list: Object) -> Completion<List<PropertyKey>> {
    let (mut keys, mut seen) = (List::new(), FxHashSet::default());
    for index in 0..list.length(cx)? {
        cx.poll()?;
        let item = list.get_at(cx, index)?;
        if matches!(Wrapper::unwrap(item).unpack(), Unpacked::Number(_) | Unpacked::String(_)) {
            let key = PropertyKey::from_string(cx, item.to_js_string(cx)?);
            if seen.insert(key) {
                keys.push(cx, key)?;
            }
        }
    }
    Ok(keys)
}

fn compute_gap(cx: &Context, space: Value) -> Completion<JsString> {
    Ok(match unwrap_number_or_string(cx, space)?.unpack() {
        Unpacked::Number(count) => JsString::from_latin1(cx, &[b' '; MAX_GAP][..(count as usize).min(MAX_GAP)]),
        Unpacked::String(text) => text.slice(cx, 0..text.len().min(MAX_GAP)),
        _ => JsString::empty(),
    })
}

struct Serializer<'a> {
    cx: &'a Context,
    out: StringBuilder<'a>,
    gap: JsString,
    replacer: Option<Value>,
    keys: Option<&'a [PropertyKey]>,
    /// `None` if there is a replacer function or a property list.
    layouts: Option<&'a JsonLayouts>,
    /// The objects and arrays being serialized, for cycle detection and indentation.
    stack: List<Object>,
}

impl Serializer<'_> {
    /// <https://tc39.es/ecma262/#sec-serializejsonproperty>. Returns false, and writes nothing, if the result is
    /// undefined.
    #[inline(always)]
    fn serialize_property(&mut self, holder: Value, key: PropertyKey, value: Value) -> Completion<bool> {
        if self.replacer.is_none() && (!value.is_cell() || value.is_string()) {
            return self.serialize_primitive(value);
        }
        self.serialize_property_slow(holder, key, value)
    }

    /// The part of [`Self::serialize_property`] for values that `toJSON` or the replacer may convert.
    fn serialize_property_slow(&mut self, holder: Value, key: PropertyKey, mut value: Value) -> Completion<bool> {
        let cx = self.cx;
        if let Some(object) = value.as_object()
            && let Some(layout) = self.get_layout(object)
        {
            return self.serialize_object_fast(object, layout).map(|()| true);
        }
        if value.is_object() || value.as_bigint().is_some() {
            let to_json = value.get(cx, names::toJSON)?;
            if to_json.is_callable() {
                value = to_json.call(cx, value, &[key.to_value(cx)])?;
            }
        }
        if let Some(replacer) = self.replacer {
            value = replacer.call(cx, holder, &[key.to_value(cx), value])?;
        }
        let Some(object) = value.as_object() else { return self.serialize_primitive(value) };
        let primitive = Wrapper::unwrap(value);
        if !primitive.is_object() && primitive.as_symbol().is_none() {
            return self.serialize_primitive(Wrapper::unwrap(unwrap_number_or_string(cx, value)?));
        }
        if object.is_callable() {
            return Ok(false);
        }
        if let Some(raw) = value.downcast::<Native<RawJson>>() {
            self.out.push_string(raw.data().0)?;
        } else if object.is_array(cx)? {
            self.serialize_array(object)?;
        } else {
            self.serialize_object(object)?;
        }
        Ok(true)
    }

    #[inline(always)]
    fn serialize_primitive(&mut self, value: Value) -> Completion<bool> {
        if let Some(string) = value.as_string() {
            self.write_quoted(string)?;
        } else if let Some(number) = value.as_number().filter(|number| number.is_finite()) {
            with_number_text(number, |text| self.out.push_latin1(text))?;
        } else if let Some(boolean) = value.as_boolean() {
            if boolean { self.out.push_latin1(b"true") } else { self.out.push_latin1(b"false") }?;
        } else if value.is_null() || value.is_number() {
            self.out.push_latin1(b"null")?;
        } else if value.as_bigint().is_some() {
            return self.cx.throw_type_error("Do not know how to serialize a BigInt");
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// <https://tc39.es/ecma262/#sec-quotejsonstring>
    fn write_quoted(&mut self, string: JsString) -> Completion<()> {
        self.out.push(b'"'.into())?;
        let mut rest = string.units(self.cx);
        loop {
            let unescaped_length = match rest {
                Units::Latin1(bytes) => u8::unescaped_prefix_length(bytes),
                Units::Utf16(units) => {
                    units.iter().take_while(|&&unit| !super::needs_escape(unit) && !is_surrogate(unit.into())).count()
                }
            };
            self.out.push_units(rest.slice(0..unescaped_length))?;
            let Some(special) = code_point_at(rest, unescaped_length) else { return self.out.push(b'"'.into()) };
            match special {
                0x22 | 0x5C => self.out.push_latin1(&[b'\\', special as u8]),
                0x8..=0xA | 0xC | 0xD => self.out.push_latin1(&[b'\\', b"btn.fr"[special as usize - 0x8]]),
                0x10000.. => self.out.push_code_point(special),
                _ => self.out.push_str(&format!("\\u{special:04x}")),
            }?;
            rest = rest.slice(unescaped_length + 1 + usize::from(special > 0xFFFF)..rest.len());
        }
    }

    #[inline]
    fn get_layout(&self, object: Object) -> Option<Boxed<Layout>> {
        let (layouts, shape) = (self.layouts?, object.shape());
        let slow_path_flags =
            ShapeFlags::DICTIONARY.with(ShapeFlags::SPECIAL_PROPERTIES).with(ShapeFlags::HAS_ELEMENTS);
        if object.kind() != propfan_vm::CellKind::Object || shape.has(slow_path_flags) {
            return None;
        }
        let cached = &layouts.0[shape.id().0 as usize % layouts.0.len()];
        cached.get().filter(|layout| layout.shape == shape && layout.no_to_json.is_valid()).or_else(|| {
            let layout = Layout::new(self.cx, shape);
            cached.set(layout);
            layout
        })
    }

    #[inline]
    fn begin_container(&mut self, object: Object, bracket: u8) -> Completion<()> {
        self.cx.check_stack()?;
        if self.stack.contains(&object) {
            return self.cx.throw_type_error("Converting circular structure to JSON");
        }
        self.stack.push(self.cx, object)?;
        self.out.push(bracket.into())
    }

    #[inline]
    fn end_container(&mut self, is_empty: bool, bracket: u8) -> Completion<()> {
        self.stack.pop();
        if !is_empty {
            self.break_line()?;
        }
        self.out.push(bracket.into())
    }

    #[inline(always)]
    fn break_line(&mut self) -> Completion<()> {
        if !self.gap.is_empty() {
            self.out.push(b'\n'.into())?;
            (0..self.stack.len()).try_for_each(|_| self.out.push_string(self.gap))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_separator(&mut self, is_first: bool) -> Completion<()> {
        if !is_first {
            self.out.push(b','.into())?;
        }
        self.break_line()
    }

    fn serialize_array(&mut self, array: Object) -> Completion<()> {
        self.begin_container(array, b'[')?;
        let (length, dense) = (array.length(self.cx)?, array.as_array());
        for index in 0..length {
            self.cx.poll()?;
            self.write_separator(index == 0)?;
            let stored = dense.and_then(|dense| dense.element(index as usize));
            let element = stored.map_or_else(|| array.get_at(self.cx, index), Ok)?;
            if !self.serialize_property(array.into(), PropertyKey::from_u64(self.cx, index), element)? {
                self.out.push_latin1(b"null")?;
            }
        }
        self.end_container(length == 0, b']')
    }

    fn serialize_object(&mut self, object: Object) -> Completion<()> {
        let cx = self.cx;
        self.begin_container(object, b'{')?;
        let own_keys = if self.keys.is_none() { object.enumerable_keys(cx)? } else { List::new() };
        let empty_length = self.out.len();
        for &key in self.keys.unwrap_or(&own_keys) {
            cx.poll()?;
            let start = self.out.len();
            self.write_separator(start == empty_length)?;
            self.write_quoted(key.to_value(cx).to_js_string(cx)?)?;
            self.out.push(b':'.into())?;
            self.write_property_value(object, key, Value::from(object).get(cx, key)?, start)?;
        }
        self.end_container(self.out.len() == empty_length, b'}')
    }

    fn serialize_object_fast(&mut self, object: Object, layout: Boxed<Layout>) -> Completion<()> {
        self.begin_container(object, b'{')?;
        let empty_length = self.out.len();
        for property in &layout.properties {
            let (start, label) = (self.out.len(), &layout.labels[property.label.clone()]);
            if self.gap.is_empty() {
                self.out.push_latin1(&label[usize::from(start == empty_length)..])?;
            } else {
                self.write_separator(start == empty_length)?;
                self.out.push_latin1(&label[1..])?;
            }
            // The `toJSON` of an earlier property may have changed the object.
            let value = if object.shape() == layout.shape {
                // SAFETY: `property.slot` is the slot of a field of `layout.shape`, which was just checked to be the
                // shape of `object`.
                unsafe { object.read_slot(property.slot) }
            } else {
                object.get(self.cx, property.key)?
            };
            self.write_property_value(object, property.key, value, start)?;
        }
        // `layout.properties` is outside the GC heap, so a reference into it does not keep `layout` alive.
        propfan_vm::keep_alive(&layout);
        self.end_container(self.out.len() == empty_length, b'}')
    }

    /// Writes what follows the colon. If `value` serializes to undefined, truncates the output to `start`, which
    /// removes the key.
    #[inline(always)]
    fn write_property_value(&mut self, object: Object, key: PropertyKey, value: Value, start: usize) -> Completion<()> {
        if !self.gap.is_empty() {
            self.out.push(b' '.into())?;
        }
        if !self.serialize_property(object.into(), key, value)? {
            self.out.truncate(start);
        }
        Ok(())
    }
}
