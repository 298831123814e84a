//! The table of runtime functions: operations that are too rare for an instruction. Each row lists the arguments in
//! order.
//!
//! Where a row takes `code`, that is the running function, and `site` is an index into its [`Body::sites`].
//!
//! [`Body::sites`]: crate::Body::sites

macro_rules! runtime_functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*);)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum RuntimeFunction {
            $($(#[$doc])* $name,)*
        }

        impl RuntimeFunction {
            /// The function that built-in code writes as `%name`.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$name => <[&str]>::len(&[$(stringify!($argument)),*]),)*
                }
            }
        }
    };
}

runtime_functions! {
    ThrowTypeError(message);
    ThrowRangeError(message);
    ThrowReferenceError(message);
    /// Throws a TypeError that describes `value`, followed by `message`, as in "undefined is not a function".
    ThrowTypeErrorWithValue(value, message);

    NewRegExp(pattern, flags);
    /// Creates an array from a [`Site::Array`](crate::Site::Array).
    NewConstantArray(code, site);
    GetTemplateObject(code, site);
    /// Appends all that `iterable` yields to an array under construction.
    AppendSpread(array, iterable);
    /// Creates the object of a literal that starts with `...source`.
    CloneObject(source);
    /// A later `...source`, or a rest pattern. `excluded` is undefined or an array of property keys.
    CopyDataProperties(target, source, excluded);
    /// `{ __proto__: prototype }`.
    SetLiteralPrototype(object, prototype);
    /// Names an anonymous function after a property key. `prefix` is undefined, "get " or "set ".
    SetFunctionName(function, key, prefix);
    /// Defines a method that is not enumerable.
    DefineMethod(object, key, function);
    DefineGetter(object, key, function, enumerable);
    DefineSetter(object, key, function, enumerable);

    /// Links a constructor to its `heritage`, which is a hole if there is none. Returns the new prototype object.
    DefineClass(constructor, heritage);
    /// Throws for a derived constructor whose `result` is a primitive, or a hole because it never called `super`.
    ThrowBadDerivedResult(result);
    NewPrivateName(description);
    HasPrivate(object, name);
    GetPrototypeOf(object);
    GetSuperKeyed(object, key, receiver);
    SetSuper(object, key, value, receiver, strict);

    /// Checks and creates the bindings of a [`Site::Globals`](crate::Site::Globals).
    DeclareGlobals(code, site);
    InitializeGlobalFunction(name, function, deletable);
    InitializeGlobalLexical(name, value);
    /// Annex B: copies a function in a block to the global variable, unless a lexical binding has its name.
    SetHoistedGlobal(name, function);
    DeleteGlobal(name);
    /// Creates the object that holds the variables which a sloppy direct `eval` declares.
    NewVariableObject();
    DeclareVariable(variables, name);
    /// Whether the object of a `with` statement binds the name.
    HasWithBinding(object, name);
    GetWithBinding(object, name, strict);
    SetWithBinding(object, name, value, strict);
    /// Calls `callee` with an array of `arguments`. If `callee` is the intrinsic `eval`, does a direct eval in `scope`.
    CallPossiblyEval(code, site, scope, callee, this, arguments);
    /// Maps an arguments object to the parameters, whose slots in `scope` a [`Site::Parameters`] lists.
    ///
    /// [`Site::Parameters`]: crate::Site::Parameters
    MapArguments(code, site, scope, arguments);

    /// Creates the iterator record that an array pattern takes its values from.
    OpenPatternSource(iterable);
    /// Returns the next value, or undefined once the iterator is done.
    TakePatternValue(source);
    SkipPatternValue(source);
    /// Collects the remaining values in an array. If `cursor` is a number, `source` is a fast array.
    TakePatternRest(source, cursor);
    /// Closes the iterator, unless it is done or has thrown.
    ClosePatternSource(source, suppress_errors);
    /// The length, if iterating with this `@@iterator` method would just read a typed array's indices; else undefined.
    StartTypedIteration(iterable, method);
    /// Returns the current length of a typed array, and throws if it is out of bounds.
    IteratedTypedLength(array);
    IteratorClose(iterator);
    /// Closes an iterator while an exception is propagating, ignoring any exception from `return`.
    IteratorCloseOnThrow(iterator);
    /// GetIterator with the async hint: wraps a synchronous iterator if there is no other.
    GetAsyncIterator(iterable);

    NewGenerator(function, frame);
    NewPromise();
    ResolvePromise(promise, value);
    RejectPromise(promise, reason);
    /// Arranges for `frame` to be resumed when `value` settles.
    Await(frame, value);
    NewAsyncGenerator(function, frame);
    /// Fulfills the oldest request. Returns the [`ResumeMode`](crate::ResumeMode) of the next, or undefined to suspend.
    AsyncGeneratorYield(generator, value);
    /// The value sent with the oldest request.
    AsyncGeneratorSent(generator);
    AsyncGeneratorResolve(generator, value);
    AsyncGeneratorReject(generator, reason);

    /// Creates the resource list for the `using` declarations of one scope.
    NewResources();
    AddResource(resources, value, is_async);
    /// Disposes resources until one must be awaited, and returns the value to await. When none is left, throws the
    /// accumulated errors or returns a hole. `error` is the exception since the last call, or a hole.
    DisposeResources(resources, error);

    /// Returns the cell of `module` at an `index` from [`ModuleInfo`](crate::ModuleInfo).
    ModuleCell(module, index);
    ImportMeta(module);
    DynamicImport(code, specifier, options);
}
