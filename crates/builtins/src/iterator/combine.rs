//! `Iterator.concat`, `Iterator.zip` and `Iterator.zipKeyed`.

use propfan_vm::language::IteratorRecord;
use propfan_vm::{Args, Array, Completion, Context, List, Native, Object, PropertyKey, Slots, Units, Value, symbols};

use super::get_object_iterator_flattenable;
use super::helper::{IteratorHelper, OpenIterators};

/// The helper's `argument` holds each iterable followed by its `Symbol.iterator` method, and its `counter` is the
/// number of iterables opened so far.
pub(super) fn concat(cx: &Context, args: &Args) -> Completion {
    let iterables = Slots::try_new(cx, args.len() * 2, Value::UNDEFINED)?;
    for (index, &iterable) in args.as_slice().iter().enumerate() {
        iterables.set(index * 2, iterable.require_object(cx)?.into());
        iterables.set(index * 2 + 1, iterable.get(cx, symbols::iterator)?.require_callable(cx)?.into());
    }
    Ok(IteratorHelper::create(cx, OpenIterators::new(cx, 1)?, iterables.into(), Value::UNDEFINED, |cx, helper| {
        loop {
            if let Some(value) = helper.open.step(cx, 0)? {
                return Ok(Some(value));
            }
            let iterables = helper.argument.downcast();
            let iterables = iterables.as_ref().map_or(&[][..], Slots::values).as_chunks().0;
            let Some(&[iterable, method]) = iterables.get(helper.increment_counter() as usize) else { return Ok(None) };
            helper.open.set(0, Some(IteratorRecord::from_method(cx, iterable, method.require_object(cx)?)?));
        }
    }))
}

#[derive(Clone, Copy)]
enum ZipMode {
    Shortest,
    /// With the `padding` option.
    Longest(Option<Object>),
    Strict,
}

fn read_mode(cx: &Context, options: Value) -> Completion<ZipMode> {
    let options = options.defined().map(|options| options.require_object(cx)).transpose()?;
    let option = |name| options.map_or(Ok(None), |value| value.get(cx, PropertyKey::new(cx, name)).map(Value::defined));
    let Some(mode) = option("mode")? else { return Ok(ZipMode::Shortest) };
    let is_mode = |text: &[u8]| mode.as_string().is_some_and(|mode| mode.units(cx) == Units::Latin1(text));
    match () {
        () if is_mode(b"shortest") => Ok(ZipMode::Shortest),
        () if is_mode(b"strict") => Ok(ZipMode::Strict),
        () if is_mode(b"longest") => {
            Ok(ZipMode::Longest(option("padding")?.map(|value| value.require_object(cx)).transpose()?))
        }
        () => cx.throw_type_error("mode must be \"shortest\", \"longest\" or \"strict\""),
    }
}

/// The iterators opened so far, each followed by its `next` method.
#[derive(Default)]
struct ZipInputs(List);

impl ZipInputs {
    fn open_iterable(&mut self, cx: &Context, iterable: Value) -> Completion<()> {
        let record = get_object_iterator_flattenable(cx, iterable)?;
        self.0.extend(cx, [record.iterator.into(), record.next])
    }

    fn close_if_abrupt<T>(&self, cx: &Context, completion: Completion<T>) -> Completion<T> {
        if completion.is_ok() { completion } else { OpenIterators::from_pairs(cx, &self.0).close(cx, completion) }
    }

    /// Creates the helper. Its `argument` is `keys`, which is undefined for `zip`. Its `step_state` is the padding
    /// values, which `pad` fills in, in `Longest` mode, and otherwise a boolean that is true in `Strict` mode.
    fn create_zip_helper(
        self,
        cx: &Context,
        mode: ZipMode,
        keys: Value,
        pad: impl FnOnce(Object, Slots) -> Completion<()>,
    ) -> Completion {
        let step_state = match mode {
            ZipMode::Longest(source) => {
                let padding = Slots::new(cx, self.0.len() / 2, Value::UNDEFINED);
                self.close_if_abrupt(cx, source.map_or(Ok(()), |source| pad(source, padding)))?;
                padding.into()
            }
            _ => matches!(mode, ZipMode::Strict).into(),
        };
        Ok(IteratorHelper::create(cx, OpenIterators::from_pairs(cx, &self.0), keys, step_state, zip_step))
    }
}

pub(super) fn zip(cx: &Context, args: &Args) -> Completion {
    let (iterables, mode) = (args.get(0).require_object(cx)?, read_mode(cx, args.get(1))?);
    let (input, mut opened) = (IteratorRecord::from_iterable(cx, iterables.into())?, ZipInputs::default());
    while let Some(iterable) = opened.close_if_abrupt(cx, input.step(cx))? {
        let added = opened.open_iterable(cx, iterable);
        input.close_if_abrupt(cx, opened.close_if_abrupt(cx, added))?;
    }
    opened.create_zip_helper(cx, mode, Value::UNDEFINED, |source, padding| {
        let source = IteratorRecord::from_iterable(cx, source.into())?;
        for index in 0..padding.len() {
            let Some(value) = source.step(cx)? else { return Ok(()) };
            padding.set(index, value);
        }
        source.close(cx)
    })
}

pub(super) fn zip_keyed(cx: &Context, args: &Args) -> Completion {
    let (iterables, mode) = (args.get(0).require_object(cx)?, read_mode(cx, args.get(1))?);
    let (mut keys, mut opened) = (List::new(), ZipInputs::default());
    let added = iterables.for_each_entry(cx, true, |key, iterable| {
        iterable.defined().map_or(Ok(()), |iterable| {
            keys.push(cx, key.to_value(cx)).and_then(|()| opened.open_iterable(cx, iterable))
        })
    });
    opened.close_if_abrupt(cx, added)?;
    opened.create_zip_helper(cx, mode, Slots::from_slice(cx, &keys).into(), |source, padding| {
        (0..keys.len()).try_for_each(|index| {
            source.get(cx, keys[index].to_property_key(cx)?).map(|value| padding.set(index, value))
        })
    })
}

fn zip_step(cx: &Context, helper: Native<IteratorHelper>) -> Completion<Option<Value>> {
    let (open, step_state, row) = (helper.open, helper.step_state.get(), Array::new(cx));
    let throw_length_mismatch = || cx.throw_type_error("The iterators of a strict zip have different lengths");
    let mut any_open = false;
    for index in 0..open.iterator_count() {
        let value = open.step(cx, index)?;
        any_open |= value.is_some();
        match value.or_else(|| Some(step_state.downcast::<Slots>()?.get(index))) {
            Some(value) => row.push(cx, value)?,
            None if step_state == Value::FALSE => return Ok(None),
            None if index > 0 => return throw_length_mismatch(),
            None => {
                return (1..open.iterator_count())
                    .try_fold(None, |_, index| if open.skip(cx, index)? { throw_length_mismatch() } else { Ok(None) });
            }
        }
    }
    let Some(keys) = helper.argument.downcast::<Slots>() else { return Ok(any_open.then_some(row.into())) };
    let object = Object::with_prototype(cx, None);
    for (index, key) in keys.values().iter().enumerate() {
        object.create_data_property(cx, key.to_property_key(cx)?, row.element(index).unwrap_or_default())?;
    }
    Ok(any_open.then_some(object.into()))
}
