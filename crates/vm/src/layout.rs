//! The byte offsets that generated code uses.

use std::mem::offset_of;

use crate::code::CodeCell;
use crate::execution::frame::{EntryFrame, FrameHeader, FrameKind};
use crate::object::native::NativeCell;
use crate::string::StringCell;
use crate::{
    ArrayCell, Builtin, Context, Frame, FunctionCell, Header, ObjectCell, PropertyCellData, ShapeCell, TypedView,
};

macro_rules! offsets {
    ($($name:ident = $offset:expr;)*) => {
        $(pub const $name: usize = $offset;)*
    };
}

offsets! {
    STACK_LIMIT = offset_of!(Context, stack_guard.limit);
    EXIT_STACK_POINTER = offset_of!(Context, call_stack.exit_stack_pointer);
    REGISTERS_TOP = offset_of!(Context, call_stack.registers_top);
    REGISTERS_END = offset_of!(Context, call_stack.registers_end);
    TOP_FRAME = offset_of!(Context, call_stack.top_frame);
    EXCEPTION = offset_of!(Context, exception);
    CHECKED_STRING_LENGTH = offset_of!(Context, checked_string_length);
    HEAP = offset_of!(Context, heap);

    CELL_WORD = offset_of!(Header, word);
    CELL_KIND = offset_of!(Header, kind);
    CELL_VARIANT = offset_of!(Header, variant);
    CELL_FLAGS = offset_of!(Header, flags);
    CELL_STATE = Header::STATE_OFFSET;

    OBJECT_OVERFLOW = offset_of!(ObjectCell, overflow);
    OBJECT_SIZE = size_of::<ObjectCell>();
    ARRAY_DATA = offset_of!(ArrayCell, data);
    ARRAY_LENGTH = offset_of!(ArrayCell, length);
    ARRAY_CAPACITY = offset_of!(ArrayCell, capacity);
    ARRAY_STORE = offset_of!(ArrayCell, store);
    FUNCTION_CODE = offset_of!(FunctionCell, code);
    FUNCTION_SCOPE = offset_of!(FunctionCell, scope);
    FUNCTION_INSTANCE_SHAPE = offset_of!(FunctionCell, instance_shape);
    BUILTIN_DATA = offset_of!(crate::BuiltinFunctionCell, data);
    BUILTIN_REALM = offset_of!(crate::BuiltinFunctionCell, realm);
    NATIVE_DATA = offset_of!(NativeCell<()>, data);
    NATIVE_CLASS = offset_of!(NativeCell<()>, class);
    CLASS_IS_VIEW = offset_of!(crate::object::native::NativeClass, is_view);
    BUFFER_DATA = NATIVE_DATA + crate::ArrayBuffer::DATA_OFFSET;
    BUFFER_LENGTH = NATIVE_DATA + crate::ArrayBuffer::LENGTH_OFFSET;
    VIEW_BUFFER = NATIVE_DATA + offset_of!(crate::DataView, buffer);
    VIEW_OFFSET = NATIVE_DATA + offset_of!(crate::DataView, offset);
    VIEW_LENGTH = NATIVE_DATA + offset_of!(crate::DataView, length);
    TYPED_DATA = NATIVE_DATA + offset_of!(TypedView, data);
    TYPED_LENGTH = NATIVE_DATA + offset_of!(TypedView, length);

    BIGINT_LOW_WORD = offset_of!(crate::bigint::BigIntCell, low_word);
    STRING_LENGTH = offset_of!(StringCell, length);
    STRING_HASH = offset_of!(StringCell, hash);
    STRING_DATA = offset_of!(StringCell, data);
    STRING_LINK = offset_of!(StringCell, link);
    STRING_SIZE = size_of::<StringCell>();
    SHAPE_PROTOTYPE = offset_of!(ShapeCell, prototype);
    SHAPE_FLAGS = offset_of!(ShapeCell, flags);
    SHAPE_FOR_IN_KEYS = offset_of!(ShapeCell, for_in_keys);
    ACCESSOR_GETTER = offset_of!(crate::AccessorCell, getter);
    ACCESSOR_SETTER = offset_of!(crate::AccessorCell, setter);
    PROPERTY_CELL_VALUE = offset_of!(PropertyCellData, value);
    CODE_ENTRY = offset_of!(CodeCell, entry);
    CODE_BUDGET = offset_of!(CodeCell, budget);
    FRAME_CALLER = offset_of!(FrameHeader, caller);
    FRAME_KIND = offset_of!(FrameHeader, kind);
    ENTRY_FRAME_OUTER_EXIT = offset_of!(EntryFrame, outer_exit);
    ENTRY_FRAME_SIZE = size_of::<EntryFrame>();
    BUILTIN_FRAME_CALLEE = offset_of!(crate::Args, callee);
    BUILTIN_FRAME_NEW_TARGET = offset_of!(crate::Args, new_target);
    BUILTIN_FRAME_SIZE = size_of::<crate::Args>();
    FRAME_KIND_BUILTIN = FrameKind::Builtin as usize;
    FRAME_KIND_INTERPRETED = FrameKind::Interpreted as usize;
    FRAME_KIND_GENERATED = FrameKind::Generated as usize;
    FRAME_CODE = offset_of!(Frame, code);
    FRAME_OP = offset_of!(Frame, op);
    FRAME_ARGUMENTS = offset_of!(Frame, arguments);
    FRAME_ARGUMENT_COUNT = offset_of!(Frame, argument_count);
}

const _: () = assert!(CODE_ENTRY == offset_of!(Builtin, entry) && FUNCTION_CODE == offset_of!(NativeCell<()>, class));
