//! Reads the options objects of Temporal methods. Scripts can observe each read, so the reads follow the
//! specification's alphabetical order.

use std::str::FromStr;

use propfan_vm::{Completion, Context, Object, PropertyKey, Value};
use temporal_rs::options::{
    DifferenceSettings, Disambiguation, DisplayCalendar, OffsetDisambiguation, Overflow, RoundingIncrement,
    RoundingOptions, ToStringRoundingOptions, Unit,
};
use temporal_rs::parsers::Precision;

use super::convert::{OrThrow, to_integer_with_truncation};

pub(super) struct Options<'cx> {
    cx: &'cx Context,
    object: Option<Object>,
    /// The name and value of the option, if a string was passed instead of an object.
    shorthand: Option<(&'static str, Value)>,
}

impl<'cx> Options<'cx> {
    /// <https://tc39.es/proposal-temporal/#sec-getoptionsobject>
    pub fn new(cx: &'cx Context, value: Value) -> Completion<Self> {
        let object = value.defined().map(|value| value.require_object(cx)).transpose()?;
        Ok(Options { cx, object, shorthand: None })
    }

    /// For an argument that must be an options object, or a string that is the value of the option `name`.
    pub fn from_required_argument(cx: &'cx Context, value: Value, name: &'static str) -> Completion<Self> {
        if value.is_string() {
            return Ok(Options { cx, object: None, shorthand: Some((name, value)) });
        }
        Options::new(cx, value.require_object(cx)?.into())
    }

    pub fn get(&self, name: &str) -> Completion<Option<Value>> {
        match self.object {
            Some(object) => Ok(object.get(self.cx, PropertyKey::new(self.cx, name))?.defined()),
            None => Ok(self.shorthand.filter(|&(key, _)| key == name).map(|(_, value)| value)),
        }
    }

    fn throw_invalid_option<T>(&self, name: &str, value: Value) -> Completion<T> {
        self.cx.throw_range_error(format_args!("{} is not a valid value for {name}", value.describe()))
    }

    pub fn get_enum<T: FromStr>(&self, name: &str) -> Completion<Option<T>> {
        let Some(value) = self.get(name)? else { return Ok(None) };
        let text = value.to_js_string(self.cx)?;
        text.to_string_lossy().parse().map(Some).or_else(|_| self.throw_invalid_option(name, text.into()))
    }

    pub fn get_required_enum<T: FromStr>(&self, name: &str) -> Completion<T> {
        self.get_enum(name)?.map_or_else(|| self.throw_invalid_option(name, Value::UNDEFINED), Ok)
    }

    pub fn get_display_calendar(&self) -> Completion<DisplayCalendar> {
        Ok(self.get_enum("calendarName")?.unwrap_or_default())
    }

    /// Reads the options that resolve local fields to an instant. `offset` is the default of the `offset` option.
    pub fn get_zoned_options(
        &self,
        offset: OffsetDisambiguation,
    ) -> Completion<(Disambiguation, OffsetDisambiguation, Overflow)> {
        let disambiguation = self.get_enum("disambiguation")?.unwrap_or_default();
        Ok((disambiguation, self.get_enum("offset")?.unwrap_or(offset), self.get_enum("overflow")?.unwrap_or_default()))
    }

    /// Reads the rounding options other than `largestUnit`, which the caller reads earlier if it applies.
    pub fn get_rounding_options(&self, largest_unit: Option<Unit>) -> Completion<RoundingOptions> {
        let mut options = RoundingOptions::default();
        options.largest_unit = largest_unit;
        let increment =
            self.get("roundingIncrement")?.map(|value| to_integer_with_truncation(self.cx, value)).transpose()?;
        options.increment =
            increment.map(|increment| RoundingIncrement::try_from(increment).or_throw(self.cx)).transpose()?;
        options.rounding_mode = self.get_enum("roundingMode")?;
        options.smallest_unit = self.get_enum("smallestUnit")?;
        Ok(options)
    }

    /// <https://tc39.es/proposal-temporal/#sec-temporal-getdifferencesettings>
    pub fn get_difference_settings(&self) -> Completion<DifferenceSettings> {
        let rounding = self.get_rounding_options(self.get_enum("largestUnit")?)?;
        let mut settings = DifferenceSettings::default();
        (settings.largest_unit, settings.smallest_unit) = (rounding.largest_unit, rounding.smallest_unit);
        (settings.increment, settings.rounding_mode) = (rounding.increment, rounding.rounding_mode);
        Ok(settings)
    }

    /// <https://tc39.es/proposal-temporal/#sec-temporal-gettemporalfractionalseconddigitsoption>
    pub fn get_fractional_second_digits(&self) -> Completion<Precision> {
        const NAME: &str = "fractionalSecondDigits";
        let Some(value) = self.get(NAME)? else { return Ok(Precision::Auto) };
        match value.as_number() {
            Some(digits @ 0.0..10.0) => Ok(Precision::Digit(digits as u8)),
            None if value.to_js_string(self.cx)?.to_string_lossy() == "auto" => Ok(Precision::Auto),
            _ => self.throw_invalid_option(NAME, value),
        }
    }

    pub fn get_to_string_rounding(&self, precision: Precision) -> Completion<ToStringRoundingOptions> {
        let rounding_mode = self.get_enum("roundingMode")?;
        Ok(ToStringRoundingOptions { precision, rounding_mode, smallest_unit: self.get_enum("smallestUnit")? })
    }
}

/// Reads an options object whose only option is `overflow`.
pub(super) fn get_overflow_option(cx: &Context, options: Value) -> Completion<Overflow> {
    Ok(Options::new(cx, options)?.get_enum("overflow")?.unwrap_or_default())
}
