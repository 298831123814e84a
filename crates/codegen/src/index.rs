//! Typed indices, and the dense tables that they index.

use std::marker::PhantomData;

/// A small integer that identifies one kind of entity. Declare one with [`define_index!`](crate::define_index).
pub trait Index: Copy + Eq {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares a 32-bit index type that prints with a prefix. An `Option` of it is 32 bits too.
#[macro_export]
macro_rules! define_index {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $prefix:literal) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(::std::num::NonZeroU32);

        impl $name {
            #[inline]
            pub const fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                Self(::std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            pub const fn index(self) -> usize {
                (self.0.get() - 1) as usize
            }
        }

        impl $crate::index::Index for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self::new(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl ::std::fmt::Debug for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.index())
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                ::std::fmt::Debug::fmt(self, f)
            }
        }
    };
}

/// A vector with a typed index. Indexing past its end panics.
#[derive(Clone, Debug)]
pub struct Table<I, T> {
    items: Vec<T>,
    index: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), index: PhantomData }
    }
}

impl<I: Index, T> Table<I, T> {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), index: PhantomData }
    }

    pub fn filled(len: usize, value: T) -> Self
    where
        T: Clone,
    {
        Self { items: vec![value; len], index: PhantomData }
    }

    #[inline]
    pub fn push(&mut self, item: T) -> I {
        self.items.push(item);
        I::new(self.items.len() - 1)
    }

    pub fn get(&self, index: I) -> Option<&T> {
        self.items.get(index.index())
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn indices(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.items.len()).map(I::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (I::new(index), item))
    }

    pub fn values(&self) -> &[T] {
        &self.items
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Self { items: items.into_iter().collect(), index: PhantomData }
    }
}

impl<I: Index, T> std::ops::Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        &self.items[index.index()]
    }
}

impl<I: Index, T> std::ops::IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.items[index.index()]
    }
}

/// A table for a graph that is still growing: every index has the default value until it is written.
#[derive(Clone, Debug)]
pub struct SideTable<I, T> {
    table: Table<I, T>,
    default: T,
}

impl<I: Index, T: Clone + Default> Default for SideTable<I, T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<I: Index, T: Clone> SideTable<I, T> {
    pub fn new(default: T) -> Self {
        Self { table: Table::new(), default }
    }
}

impl<I: Index, T> std::ops::Index<I> for SideTable<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: I) -> &T {
        self.table.get(index).unwrap_or(&self.default)
    }
}

impl<I: Index, T: Clone> std::ops::IndexMut<I> for SideTable<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        if index.index() >= self.table.len() {
            self.table.items.resize((index.index() + 1).next_power_of_two(), self.default.clone());
        }
        &mut self.table[index]
    }
}

/// A list for each index, all in one allocation.
#[derive(Clone, Debug)]
pub(crate) struct Lists<I, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    index: PhantomData<I>,
}

impl<I: Index, T: Copy> Lists<I, T> {
    /// Groups `pairs` by their index, which is below `count`, keeping their order.
    pub(crate) fn group(count: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self {
        let mut starts = vec![0u32; count + 2];
        for (index, _) in pairs.clone() {
            starts[index.index() + 2] += 1;
        }
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let total = starts[count + 1] as usize;
        let mut items = pairs.clone().next().map_or_else(Vec::new, |(_, filler)| vec![filler; total]);
        for (index, item) in pairs {
            let next = &mut starts[index.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Self { starts, items, index: PhantomData }
    }
}

impl<I: Index, T> std::ops::Index<I> for Lists<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, index: I) -> &[T] {
        &self.items[self.starts[index.index()] as usize..self.starts[index.index() + 1] as usize]
    }
}
