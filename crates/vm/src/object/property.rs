//! Properties and property descriptors.

use crate::memory::handle;
use crate::{CellKind, Completion, Context, Header, Object, Trace, Value, names};

/// The attributes of a property, as a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Attributes(pub u8);

impl Attributes {
    pub const NONE: Self = Self(0);
    pub const WRITABLE: Self = Self(1);
    pub const ENUMERABLE: Self = Self(2);
    pub const CONFIGURABLE: Self = Self(4);
    /// Writable and configurable, as a built-in method is.
    pub const NON_ENUMERABLE: Self = Self(5);
    /// As from an assignment.
    pub const ALL: Self = Self(7);
    /// The stored value is an [`Accessor`].
    pub(crate) const ACCESSOR: Self = Self(8);

    /// Whether all of `required` are set.
    #[inline(always)]
    pub(crate) const fn has(self, required: Self) -> bool {
        self.0 & required.0 == required.0
    }

    #[inline(always)]
    pub(crate) const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    #[inline(always)]
    pub(crate) const fn without(self, less: Self) -> Self {
        Self(self.0 & !less.0)
    }

    fn with_if(self, more: Self, condition: bool) -> Self {
        if condition { self.with(more) } else { self }
    }
}

#[derive(Trace)]
#[repr(C)]
pub struct AccessorCell {
    header: Header,
    pub(crate) getter: Value,
    pub(crate) setter: Value,
}

handle! {
    /// A getter and a setter, each callable or undefined. It never changes.
    Accessor(AccessorCell) if Accessor
}

impl Accessor {
    pub fn new(cx: &Context, getter: Value, setter: Value) -> Accessor {
        Accessor(cx.allocator().allocate(AccessorCell { header: CellKind::Accessor.header(0, 0, 0), getter, setter }))
    }

    pub fn getter(self) -> Value {
        self.0.getter
    }

    pub fn setter(self) -> Value {
        self.0.setter
    }

    #[inline]
    pub(crate) fn get(self, cx: &Context, receiver: Value) -> Completion {
        self.getter().defined().map_or(Ok(Value::UNDEFINED), |getter| getter.call(cx, receiver, &[]))
    }
}

/// An own property as it is stored.
#[derive(Clone, Copy)]
pub struct Property {
    /// An [`Accessor`] if the attributes say so.
    pub value: Value,
    pub attributes: Attributes,
}

impl Property {
    #[inline(always)]
    pub fn data(value: Value, attributes: Attributes) -> Property {
        Property { value, attributes }
    }

    pub fn from_accessor(accessor: Accessor, attributes: Attributes) -> Property {
        Property::data(accessor.into(), attributes.with(Attributes::ACCESSOR).without(Attributes::WRITABLE))
    }

    #[inline(always)]
    pub fn accessor(self) -> Option<Accessor> {
        self.attributes.has(Attributes::ACCESSOR).then(|| self.value.downcast())?
    }

    pub fn is_writable(self) -> bool {
        self.attributes.has(Attributes::WRITABLE)
    }

    pub fn is_enumerable(self) -> bool {
        self.attributes.has(Attributes::ENUMERABLE)
    }

    pub fn is_configurable(self) -> bool {
        self.attributes.has(Attributes::CONFIGURABLE)
    }

    /// The value, or the result of calling the getter on `receiver`.
    #[inline(always)]
    pub fn read(self, cx: &Context, receiver: Value) -> Completion {
        self.accessor().map_or(Ok(self.value), |accessor| accessor.get(cx, receiver))
    }
}

/// <https://tc39.es/ecma262/#sec-property-descriptor-specification-type>
#[derive(Clone, Copy, Default)]
pub struct Descriptor {
    pub value: Option<Value>,
    pub get: Option<Value>,
    pub set: Option<Value>,
    pub writable: Option<bool>,
    pub enumerable: Option<bool>,
    pub configurable: Option<bool>,
}

impl From<Property> for Descriptor {
    fn from(property: Property) -> Descriptor {
        let accessor = property.accessor();
        Descriptor {
            value: accessor.is_none().then_some(property.value),
            writable: accessor.is_none().then_some(property.is_writable()),
            get: accessor.map(Accessor::getter),
            set: accessor.map(Accessor::setter),
            enumerable: Some(property.is_enumerable()),
            configurable: Some(property.is_configurable()),
        }
    }
}

impl Descriptor {
    pub fn data(value: Value, attributes: Attributes) -> Descriptor {
        Property::data(value, attributes).into()
    }

    pub(crate) fn is_accessor(&self) -> bool {
        self.get.is_some() || self.set.is_some()
    }

    pub(crate) fn is_data(&self) -> bool {
        self.value.is_some() || self.writable.is_some()
    }

    /// Whether `current` may be changed to this: the checks of ValidateAndApplyPropertyDescriptor.
    pub fn is_compatible(&self, cx: &Context, extensible: bool, current: Option<Property>) -> bool {
        let Some(current) = current else { return extensible };
        let keeps = |new: Option<Value>, old: Value| new.is_none_or(|new| new.same_value(cx, old));
        current.is_configurable()
            || self.configurable != Some(true)
                && self.enumerable.is_none_or(|enumerable| enumerable == current.is_enumerable())
                && match current.accessor() {
                    Some(old) => !self.is_data() && keeps(self.get, old.getter()) && keeps(self.set, old.setter()),
                    None if self.is_accessor() => false,
                    None => current.is_writable() || self.writable != Some(true) && keeps(self.value, current.value),
                }
    }

    /// The property that results, with absent fields taken from `current` or from the defaults.
    pub fn apply_to(&self, cx: &Context, current: Option<Property>) -> Property {
        let current = current.unwrap_or(Property::data(Value::UNDEFINED, Attributes::NONE));
        let attributes = Attributes::NONE
            .with_if(Attributes::ENUMERABLE, self.enumerable.unwrap_or(current.is_enumerable()))
            .with_if(Attributes::CONFIGURABLE, self.configurable.unwrap_or(current.is_configurable()));
        match current.accessor() {
            old if self.is_accessor() => {
                let getter = self.get.or(old.map(Accessor::getter)).unwrap_or_default();
                let setter = self.set.or(old.map(Accessor::setter)).unwrap_or_default();
                Property::from_accessor(Accessor::new(cx, getter, setter), attributes)
            }
            Some(old) if !self.is_data() => Property::from_accessor(old, attributes),
            old => Property::data(
                self.value.unwrap_or(if old.is_some() { Value::UNDEFINED } else { current.value }),
                attributes.with_if(Attributes::WRITABLE, self.writable.unwrap_or(current.is_writable())),
            ),
        }
    }

    /// <https://tc39.es/ecma262/#sec-topropertydescriptor>
    pub fn from_value(cx: &Context, value: Value) -> Completion<Descriptor> {
        let Some(object) = value.as_object() else {
            return cx.throw_type_error(format_args!("Property description must be an object: {}", value.describe()));
        };
        let field = |key| crate::cache::has_cached(cx, object, key)?.then(|| value.get(cx, key)).transpose();
        let function = |key, role| match field(key)? {
            Some(value) if !value.is_undefined() && !value.is_callable() => {
                cx.throw_type_error(format_args!("{role} must be a function: {}", value.describe()))
            }
            value => Ok(value),
        };
        let descriptor = Descriptor {
            enumerable: field(names::enumerable)?.map(Value::to_boolean),
            configurable: field(names::configurable)?.map(Value::to_boolean),
            value: field(names::value)?,
            writable: field(names::writable)?.map(Value::to_boolean),
            get: function(names::get, "Getter")?,
            set: function(names::set, "Setter")?,
        };
        if descriptor.is_accessor() && descriptor.is_data() {
            return cx.throw_type_error(
                "Invalid property descriptor. Cannot both specify accessors and a value or writable attribute",
            );
        }
        Ok(descriptor)
    }

    /// <https://tc39.es/ecma262/#sec-frompropertydescriptor>
    pub fn to_object(&self, cx: &Context) -> Object {
        if let Descriptor {
            value: Some(value), writable: Some(w), enumerable: Some(e), configurable: Some(c), ..
        } = *self
        {
            let (writable, enumerable) = ((names::writable, w.into()), (names::enumerable, e.into()));
            return Object::from_entries(
                cx,
                [(names::value, value), writable, enumerable, (names::configurable, c.into())],
            );
        }
        let object = Object::new(cx);
        let fields = [
            (names::value, self.value),
            (names::writable, self.writable.map(Value::from)),
            (names::get, self.get),
            (names::set, self.set),
            (names::enumerable, self.enumerable.map(Value::from)),
            (names::configurable, self.configurable.map(Value::from)),
        ];
        for (key, value) in fields {
            if let Some(value) = value {
                object.initialize_property(cx, key, value, Attributes::ALL);
            }
        }
        object
    }
}
