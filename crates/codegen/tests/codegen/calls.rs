//! What a runtime relies on: walkable frames, invalidation, tail calls and code memory.

use propfan_codegen::machine::*;
use propfan_codegen::*;

use crate::support::*;

unsafe extern "C" fn walk_stack(context: *mut Context) -> u64 {
    // SAFETY: `context` is the pinned `Context` of the running code, and the call to this function recorded an exit
    // frame.
    unsafe { (*context).walk_stack() };
    1
}

/// Runs a function `f(depth, f)` that recurses until `depth` is zero and then runs `innermost`. Returns the sites of
/// the stack walk.
fn walk_sites_from(innermost: impl Fn(&mut Builder)) -> Vec<Site> {
    let mut b = Builder::new(Convention::Generated, &[Repr::I32, Repr::I64]);
    let (depth, callee, bottom) = (b.parameter(0), b.parameter(1), b.label(&[]));
    b.jump_unless(depth, bottom, &[], Likelihood::Even);
    let shallower = b.add_immediate(depth, -1);
    b.call(Call::new(Convention::Generated, None).with_site(CallSiteId::new(1)), callee, &[shallower, callee]);
    b.ret(Some(callee));
    b.switch_to(bottom);
    innermost(&mut b);
    b.ret(Some(callee));
    let (code, mut context) = (install(b.finish(), &options()), Context::new([0; MEMORY_BYTES]));
    assert_eq!(context.run(&code, [2, code.address() as u64, 0, 0, 0, 0]), code.address() as u64);
    context.sites
}

#[test]
fn frames_are_walkable_from_every_call_and_deopt_exit() {
    let recursion = Site::Call(CallSiteId::new(1));
    for convention in [Convention::Host, Convention::Generated, Convention::HostPreserving] {
        let sites = walk_sites_from(|b| {
            let (target, context) = (b.u64(walk_stack as *const () as u64), b.pinned());
            b.call(
                Call::new(convention, None).with_exit_frame(EXIT_FRAME_OFFSET).with_site(CallSiteId::new(7)),
                target,
                &[context],
            );
        });
        assert_eq!(sites, [Site::Call(CallSiteId::new(7)), recursion, recursion]);
    }
    for taken in [false, true] {
        let sites = walk_sites_from(|b| {
            let (target, context, depth) = (b.u64(walk_stack as *const () as u64), b.pinned(), b.parameter(0));
            let condition = b.compare_immediate(Condition::Below, depth, taken.into());
            let call = Call::new(Convention::HostPreserving, None).with_exit_frame(EXIT_FRAME_OFFSET);
            b.call_if(condition, call.with_site(CallSiteId::new(8)), target, &[context]);
        });
        assert_eq!(sites, [Site::Call(CallSiteId::new(8)), recursion, recursion][..usize::from(taken) * 3]);
    }
    let sites = walk_sites_from(|b| {
        let state = b.frame_state(&[]);
        b.deopt(DeoptExitId::new(5), state);
    });
    assert_eq!(sites, [Site::Deopt(DeoptExitId::new(5)), recursion, recursion]);
}

#[test]
fn setting_the_code_word_deoptimizes_the_code() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64]);
    let (value, word) = (b.parameter(0), b.code_word());
    let (invalid, state) = (b.below_or_equal(value, word), b.frame_state(&[value]));
    b.deopt_if(invalid, DeoptExitId::new(3), state);
    b.ret(Some(value));
    let (code, mut context) = (install(b.finish(), &options()), Context::new([0; MEMORY_BYTES]));
    assert_eq!(context.run(&code, [9; 6]), 9);
    code.set_word(u64::MAX);
    assert_eq!(context.run(&code, [9; 6]), DEOPTIMIZED);
    assert_eq!(context.deopt, Some((DeoptExitId::new(3), vec![9])));
}

#[test]
fn tail_calls_do_not_grow_the_stack() {
    let mut b = Builder::new(Convention::Generated, &[Repr::I64, Repr::I64, Repr::I64]);
    let ([count, callee, sum], done) = ([0, 1, 2].map(|index| b.parameter(index)), b.label(&[]));
    let finished = b.is_zero(count);
    b.jump_if(finished, done, &[], Likelihood::Even);
    let arguments = [b.add_immediate(count, -1), callee, b.add(sum, count)];
    b.tail_call(callee, &arguments);
    b.switch_to(done);
    b.ret(Some(sum));
    let code = install(b.finish(), &options());
    let arguments = [5_000_000, code.address() as u64, 0, 0, 0, 0];
    assert_eq!(Context::new([0; MEMORY_BYTES]).run(&code, arguments), 5_000_000 * 5_000_001 / 2);
}

#[test]
fn host_functions_take_stack_parameters_and_keep_callee_saved_registers() {
    extern "C" fn empty_callee() {}
    let mut b = Builder::new(Convention::Host, &[[Repr::I64; 10].as_slice(), &[Repr::F64]].concat());
    let (callee, float) = (b.u64(empty_callee as *const () as u64), b.parameter(10));
    b.call(Call::new(Convention::Host, None), callee, &[]);
    let mut digits = b.convert(Conversion::FloatToInt, float, Repr::I64);
    for index in 0..10 {
        let (shifted, digit) = (b.mul_immediate(digits, 10), b.parameter(index));
        digits = b.add(shifted, digit);
    }
    b.ret(Some(digits));
    let code = install(b.finish(), &options());
    // SAFETY: `code` was compiled with the `Host` convention and this signature, and outlives the calls.
    let function: extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, f64) -> u64 =
        unsafe { std::mem::transmute(code.address()) };
    let results: Vec<u64> = (0..3).map(|last| function(1, 2, 3, 4, 5, 6, 7, 8, 9, last, 9.5)).collect();
    assert_eq!(results, [91234567890, 91234567891, 91234567892]);
}

/// The x86-64 C ABI has no callee-saved float registers.
#[test]
#[cfg(target_arch = "aarch64")]
fn a_host_function_preserves_float_registers_that_a_discarded_frame_changed() {
    use std::arch::{asm, naked_asm};

    unsafe extern "C" fn discard_frames(frame: usize) -> ! {
        // SAFETY: `frame` is the frame pointer of `inner`, which `outer` called with the `Generated` convention. This
        // function has nothing to drop.
        unsafe { return_from_frame(frame) }
    }
    #[unsafe(naked)]
    unsafe extern "C" fn change_floats_and_abandon(frame: usize) -> ! {
        naked_asm!(".irp n, 8, 9, 10, 11, 12, 13, 14, 15", "fmov d\\n, xzr", ".endr", "b {}", sym discard_frames)
    }
    let calling = |convention, callee_convention, address: usize| {
        let mut b = Builder::new(convention, &[]);
        let (target, frame) = (b.u64(address as u64), b.frame_pointer());
        b.call(Call::new(callee_convention, None), target, &[frame]);
        b.ret(None);
        install(b.finish(), &options())
    };
    let inner = calling(Convention::Generated, Convention::Host, change_floats_and_abandon as *const () as usize);
    let outer = calling(Convention::Host, Convention::Generated, inner.address());
    let before: [f64; 8] = std::array::from_fn(|index| index as f64 + 0.5);
    let mut kept = before;
    // SAFETY: `outer` has the `Host` convention and no parameters, and `clobber_abi` covers the registers that it may
    // change.
    unsafe {
        asm!(
            "blr {}", in(reg) outer.address(),
            inout("d8") kept[0], inout("d9") kept[1], inout("d10") kept[2], inout("d11") kept[3],
            inout("d12") kept[4], inout("d13") kept[5], inout("d14") kept[6], inout("d15") kept[7], clobber_abi("C"),
        );
    }
    assert_eq!(kept, before);
}

#[test]
fn an_oversized_frame_is_an_error() {
    let mut b = Builder::new(Convention::Generated, &[]);
    b.stack_slot(u32::MAX);
    b.ret(None);
    assert_eq!(compile(b.finish(), &options()).err(), Some(CompileError::FrameTooLarge));
}

#[test]
fn freed_code_memory_is_reused() {
    let (space, mut rng) = (CodeSpace::new(), fastrand::Rng::with_seed(2));
    let mut installed: Vec<(u64, Code)> = Vec::new();
    for round in 0..300 {
        let mut asm = assembler::Assembler::new();
        (0..rng.u32(..8000)).for_each(|_| asm.mov(assembler::Register::RESULT, 1));
        asm.mov(assembler::Register::RESULT, round);
        asm.ret();
        installed.push((round, space.install(asm.finish().code).unwrap()));
        installed.retain(|_| rng.u8(..40) != 0);
        assert_eq!(space.size_in_bytes(), installed.iter().map(|(_, code)| code.size_in_bytes()).sum());
    }
    assert!(installed.iter().all(|(round, code)| Context::new([0; MEMORY_BYTES]).run(code, [0; 6]) == *round));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(maps.contains("propfan-code") && !maps.contains(" rwx"));
    installed.clear();
    assert_eq!(space.size_in_bytes(), 0);
}

#[test]
fn code_installed_at_a_reused_address_runs_whichever_thread_wrote_it() {
    let (space, mut addresses) = (CodeSpace::new(), std::collections::BTreeSet::new());
    for round in 0..50u64 {
        let install = || {
            let mut asm = assembler::Assembler::new();
            // The code spans several cache lines.
            asm.mov(assembler::Register::RESULT, 0);
            (0..100).for_each(|_| asm.int(IntOp::Add, Repr::I64, assembler::Register::RESULT, round));
            asm.ret();
            space.install(asm.finish().code).unwrap()
        };
        let code =
            if round % 2 == 0 { install() } else { std::thread::scope(|scope| scope.spawn(install).join().unwrap()) };
        propfan_os::instruction_barrier();
        assert_eq!(Context::new([0; MEMORY_BYTES]).run(&code, [0; 6]), 100 * round);
        addresses.insert(code.address());
    }
    assert_eq!(addresses.len(), 1);
}
