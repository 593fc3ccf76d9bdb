//! The device, driven as a runtime would drive it, but on one thread: each test writes memory,
//! rings a doorbell and runs passes until nothing more is due.

use std::sync::Arc;
use std::time::Duration;

use crate::arch::{self, Arch, GpuIndex};
use crate::clock;
use crate::device::{self, Backing, Device};
use crate::events::{EventKind, Events, Watch};
use crate::gpu::{QueueKind, QueueLayout};
use crate::host_memory::HostMemory;
use crate::os::Errno;
use crate::settings::Settings;

const GPU: GpuIndex = GpuIndex(0);
const OTHER_GPU: GpuIndex = GpuIndex(1);

/// The places in the one buffer that every test starts with.
const BASE: u64 = 0x10_0000;
const RING: u64 = BASE;
const READ_INDEX: u64 = BASE + 0x1080;
const WRITE_INDEX: u64 = BASE + 0x1038;
const QUEUE_PROPERTIES: u64 = BASE + 0x10b4;
const SIGNALS: [u64; 3] = [BASE + 0x2000, BASE + 0x2040, BASE + 0x2080];
const CODE_OBJECT: u64 = BASE + 0x3000;
const KERNEL: u64 = CODE_OBJECT + 0x1040;
const DATA: u64 = BASE + 0x8000;
const END: u64 = BASE + 0x10_0000;

const BARRIER_BIT: u64 = 1 << 8;
const BARRIER_AND: u64 = 3;
const BARRIER_OR: u64 = 5;
const HOUR_NS: u64 = 3_600_000_000_000;

struct Bench {
    device: Device,
    events: Events,
    /// The program's view of the buffer.
    host: HostMemory,
    doorbell: HostMemory,
    write_index: u64,
}

impl Bench {
    fn new(kind: QueueKind, settings: Settings) -> Self {
        let file = Arc::new(device::create_file().unwrap());
        let mut device = Device::new(
            Settings {
                gpus: 2,
                ..settings
            },
            file.clone(),
        )
        .unwrap();
        let layout = QueueLayout {
            kind,
            ring_address: RING,
            ring_bytes: 1024,
            read_index_address: READ_INDEX,
            write_index_address: WRITE_INDEX,
            save_area_address: 0,
        };
        let (_, doorbell_offset) = device.create_queue(GPU, layout).unwrap();
        let mut bench = Self {
            device,
            events: Events::default(),
            host: HostMemory::map(&file, BASE, 2 * (END - BASE)).unwrap(),
            doorbell: HostMemory::map(&file, doorbell_offset, 8).unwrap(),
            write_index: 0,
        };
        bench.add_buffer(BASE, END - BASE, GPU, true);
        for signal in SIGNALS {
            bench.set_signal(signal, 1);
        }
        bench.load_code_object();
        bench
    }

    fn aql() -> Self {
        Self::with_kernel_ns(0)
    }

    fn with_kernel_ns(kernel_ns: u64) -> Self {
        Self::new(
            QueueKind::Aql,
            Settings {
                no_exec: true,
                kernel_ns,
                ..Settings::default()
            },
        )
    }

    fn sdma() -> Self {
        Self::new(QueueKind::Sdma, Settings::default())
    }

    fn add_buffer(&mut self, address: u64, size: u64, gpu: GpuIndex, writable: bool) {
        self.device
            .allocate(gpu, address, size, Backing::Vram, writable)
            .unwrap();
        self.device.set_mapped(address, gpu, true).unwrap();
    }

    /// Just enough of a loaded ELF image to name `KERNEL`, which is not its first symbol.
    fn load_code_object(&self) {
        const OBJECT: u64 = 1 << 32;
        self.write(CODE_OBJECT, &[0x464c_457f, 0, 224 << 16, 0, 64, 0, 0, 1]);
        self.write(CODE_OBJECT + 64, &[2, 0, 0x100, 0, 0, 32]);
        self.write(CODE_OBJECT + 0x100, &[6, 0x200, 5, 0x230]);
        self.write(
            CODE_OBJECT + 0x200,
            &[OBJECT, 0x1000, 64, OBJECT | 5, KERNEL - CODE_OBJECT, 64],
        );
        self.host
            .write(CODE_OBJECT + 0x230 - BASE, b"a.kd\0_Z5scalePf.kd\0");
    }

    fn write(&self, address: u64, words: &[u64]) {
        for (offset, word) in (address - BASE..).step_by(8).zip(words) {
            self.host.write(offset, &word.to_le_bytes());
        }
    }

    fn read(&self, address: u64) -> u64 {
        let mut bytes = [0; 8];
        self.host.read(address - BASE, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn signal(&self, signal: u64) -> u64 {
        self.read(signal + 8)
    }

    fn set_signal(&self, signal: u64, value: u64) {
        self.write(signal + 8, &[value]);
    }

    fn stamps(&self, signal: u64) -> (u64, u64) {
        (self.read(signal + 32), self.read(signal + 40))
    }

    fn ring(&self, value: u64) {
        self.doorbell.write(0, &value.to_le_bytes());
    }

    fn write_packet(&mut self, packet: [u64; 8]) {
        self.write(RING + self.write_index * 64 % 1024, &packet);
        self.write_index += 1;
        self.write(WRITE_INDEX, &[self.write_index]);
    }

    fn submit(&mut self, packet: [u64; 8]) {
        self.write_packet(packet);
        self.ring(self.write_index - 1);
    }

    fn submit_dma(&mut self, words: &[u32]) {
        for word in words {
            self.host
                .write(RING - BASE + self.write_index % 1024, &word.to_le_bytes());
            self.write_index += 4;
        }
        self.ring(self.write_index);
    }

    /// Runs until the device is idle or waiting, for a signal or for an hour-long kernel.
    fn try_run(&mut self) -> anyhow::Result<()> {
        loop {
            let activity = self.device.pass(&self.events)?;
            let due_soon = activity
                .deadline_ns
                .is_some_and(|ns| ns < clock::now_ns() + HOUR_NS / 2);
            if !activity.unfinished && !due_soon {
                return Ok(());
            }
        }
    }

    fn run(&mut self) {
        self.try_run().unwrap();
    }

    fn fault(&mut self) -> String {
        format!("{:#}", self.try_run().unwrap_err())
    }
}

/// One wave of `KERNEL`.
fn dispatch(header_bits: u64, signal: u64) -> [u64; 8] {
    [
        2 | header_bits | 1 << 16 | 64 << 32,
        64 << 32,
        0,
        0,
        KERNEL,
        DATA,
        0,
        signal,
    ]
}

fn copy(source: u64, target: u64, bytes: u32) -> [u32; 7] {
    [1, bytes - 1, 0, source as u32, 0, target as u32, 0]
}

#[test]
fn a_completed_packet_frees_its_slot_and_raises_its_event() {
    let mut bench = Bench::aql();
    let event = bench.events.create(EventKind::Signal, true).unwrap();
    bench.write(SIGNALS[0] + 16, &[DATA, event.into()]);
    bench.submit(dispatch(0, SIGNALS[0]));
    bench.run();
    assert_eq!((bench.read(RING) as u16, bench.read(READ_INDEX)), (1, 1));
    assert_eq!(bench.signal(SIGNALS[0]), 0);
    let mut watches = [Watch { id: event, age: 0 }];
    assert_eq!(
        bench.events.wait(&mut watches, false, Duration::ZERO),
        Ok(true)
    );
    assert_eq!(
        bench.stamps(SIGNALS[0]),
        (0, 0),
        "the queue is not profiled"
    );
}

#[test]
fn stamps_are_ordered_and_modelled() {
    let mut bench = Bench::with_kernel_ns(50_000);
    bench.host.write(QUEUE_PROPERTIES - BASE, &[8]);
    let before = clock::ticks(GPU, 0, clock::now_ns());
    bench.submit(dispatch(BARRIER_BIT, SIGNALS[0]));
    bench.submit(dispatch(BARRIER_BIT, SIGNALS[1]));
    bench.run();
    let after = clock::ticks(GPU, 0, clock::now_ns());
    let (first, second) = (bench.stamps(SIGNALS[0]), bench.stamps(SIGNALS[1]));
    assert!([before, first.0, first.1, second.0, second.1, after].is_sorted());
    assert_eq!((first.1 - first.0, second.1 - second.0), (5000, 5000));
}

#[test]
fn only_the_barrier_bit_waits_for_a_running_kernel() {
    let mut bench = Bench::with_kernel_ns(HOUR_NS);
    bench.submit(dispatch(0, SIGNALS[0]));
    bench.submit([BARRIER_AND, 0, 0, 0, 0, 0, 0, SIGNALS[1]]);
    bench.submit([BARRIER_AND | BARRIER_BIT, 0, 0, 0, 0, 0, 0, SIGNALS[2]]);
    bench.run();
    assert_eq!(SIGNALS.map(|signal| bench.signal(signal)), [1, 0, 1]);
}

#[test]
fn the_idle_event_waits_for_a_running_kernel() {
    let mut bench = Bench::with_kernel_ns(HOUR_NS);
    let idle = |signal| [1 << 16 | 0xc002_3f00 << 32, DATA, 2, 0, 0, 0, 0, signal];
    bench.write(DATA, &[0x407 << 32 | 0xc000_4600]);
    bench.submit(idle(SIGNALS[0]));
    bench.submit(dispatch(0, 0));
    bench.submit(idle(SIGNALS[1]));
    bench.run();
    assert_eq!((bench.signal(SIGNALS[0]), bench.signal(SIGNALS[1])), (0, 1));
}

#[test]
fn barrier_and_remembers_a_signal_that_rises_again() {
    let mut bench = Bench::aql();
    bench.submit([BARRIER_AND, SIGNALS[0], 0, 0, 0, SIGNALS[1], 0, 0]);
    bench.submit(dispatch(0, SIGNALS[2]));
    bench.set_signal(SIGNALS[0], 0);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[2]), 1);
    bench.set_signal(SIGNALS[0], 1);
    bench.set_signal(SIGNALS[1], 0);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[2]), 0);
}

#[test]
fn barrier_or_needs_one_signal() {
    let mut bench = Bench::aql();
    bench.submit([BARRIER_OR, 0, SIGNALS[0], SIGNALS[1], 0, 0, 0, SIGNALS[2]]);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[2]), 1);
    bench.set_signal(SIGNALS[1], 0);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[2]), 0);
}

#[test]
fn barrier_value_compares_the_masked_signal() {
    const AT_LEAST: u64 = 3;
    let mut bench = Bench::aql();
    bench.submit([2 << 16, SIGNALS[0], 5, 0xff, AT_LEAST, 0, 0, SIGNALS[1]]);
    bench.set_signal(SIGNALS[0], 0x104);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[1]), 1);
    bench.set_signal(SIGNALS[0], 0x105);
    bench.run();
    assert_eq!(bench.signal(SIGNALS[1]), 0);
}

#[test]
fn a_packet_waits_for_its_doorbell_its_header_and_its_queue() {
    let mut bench = Bench::aql();
    bench.write_packet(dispatch(0, 0));
    bench.run();
    assert_eq!(bench.read(READ_INDEX), 0);
    bench.submit([1; 8]);
    bench.run();
    assert_eq!(bench.read(READ_INDEX), 1);
    bench.device.queue(0).unwrap().set_suspended(true);
    bench.write(RING + 64, &dispatch(0, 0));
    bench.run();
    assert_eq!(bench.read(READ_INDEX), 1);
    bench.device.queue(0).unwrap().set_suspended(false);
    bench.run();
    assert_eq!(bench.read(READ_INDEX), 2);
}

#[test]
fn a_ring_overwritten_by_a_slower_producer_is_not_lost() {
    let mut bench = Bench::aql();
    bench.write_packet(dispatch(0, 0));
    bench.submit(dispatch(0, SIGNALS[0]));
    bench.ring(0);
    let give_up_ns = clock::now_ns() + 60_000_000_000;
    while bench.signal(SIGNALS[0]) != 0 {
        assert!(clock::now_ns() < give_up_ns);
        bench.run();
    }
}

#[test]
fn a_bad_packet_says_what_and_where() {
    let with = |word: usize, value| {
        let mut packet = dispatch(0, 0);
        packet[word] = value;
        packet
    };
    let pm4 = [1 << 16 | 0xc002_3f00 << 32, DATA, 2, 0, 0, 0, 0, 0];
    let cases = [
        (with(0, 4), "packet type 4"),
        (with(0, 0), "unknown vendor packet format 0"),
        (
            with(0, 2 | 1 << 16 | 1025 << 32),
            "kernel scale(float*): a workgroup has 1025",
        ),
        (
            with(3, 65537 << 32),
            "kernel scale(float*): a workgroup asks for 65537 bytes",
        ),
        (with(4, 0x40), "kernel at 0x40: bad address 0x40"),
        (with(7, END), "completion signal: bad address"),
        (pm4, "PM4 opcode 0x77 at dword 0: unknown command"),
    ];
    for (packet, expected) in cases {
        let mut bench = Bench::aql();
        bench.write(DATA, &[0xc000_7700]);
        bench.submit(packet);
        let message = bench.fault();
        assert!(
            message.starts_with(&format!("GPU 0, driver queue 0: packet 0: {expected}")),
            "{message}"
        );
    }
}

#[test]
fn a_spinning_kernel_holds_up_no_later_one() {
    const S_BRANCH_TO_ITSELF: u64 = 0xbf82_ffff;
    const S_ENDPGM: u64 = 0xbf81_0000;
    let mut bench = Bench::new(QueueKind::Aql, Settings::default());
    for (index, instruction) in [S_BRANCH_TO_ITSELF, S_ENDPGM].into_iter().enumerate() {
        let descriptor = DATA + 0x1000 * index as u64;
        bench.write(descriptor, &[0, 0, 0x200]);
        bench.write(descriptor + 0x200, &[instruction]);
        let mut packet = dispatch(0, SIGNALS[index]);
        packet[4] = descriptor;
        bench.submit(packet);
    }
    for _ in 0..10 {
        assert!(bench.device.pass(&bench.events).unwrap().unfinished);
    }
    assert_eq!((bench.signal(SIGNALS[0]), bench.signal(SIGNALS[1])), (1, 0));
}

#[test]
fn another_architecture_asks_for_no_exec() {
    let mut bench = Bench::new(
        QueueKind::Aql,
        Settings {
            archs: vec![Arch::ALL[0]],
            ..Settings::default()
        },
    );
    bench.submit(dispatch(0, 0));
    assert!(bench.fault().contains("--no-exec"));
}

#[test]
fn dma_waits_fills_copies_and_signals_in_order() {
    const BYTES: u32 = 300_000;
    let (target, last) = (DATA + 0x5_0001, u64::from(BYTES) - 4);
    let mut bench = Bench::sdma();
    bench.submit_dma(&[0xb000_0008, SIGNALS[0] as u32 + 8, 0, 0, u32::MAX, 0]);
    bench.submit_dma(&[0x8000_000b, DATA as u32, 0, 0x0403_0201, BYTES - 4]);
    bench.submit_dma(&copy(DATA, target, BYTES));
    bench.submit_dma(&[
        47 << 25 | 10,
        SIGNALS[1] as u32 + 8,
        0,
        u32::MAX,
        u32::MAX,
        0,
        0,
        0,
    ]);
    bench.run();
    assert_eq!(bench.read(DATA), 0);
    bench.set_signal(SIGNALS[0], 0);
    bench.run();
    assert_eq!(bench.read(target + last), 0x0403_0201);
    assert_eq!(
        (bench.signal(SIGNALS[1]), bench.read(READ_INDEX)),
        (0, 4 * 26)
    );
}

#[test]
fn a_rectangular_copy_counts_in_elements_on_both_layouts() {
    for (arch, pitch_shift) in [(Arch::GFX90A, 13), (Arch::ALL[10], 16)] {
        let mut bench = Bench::new(
            QueueKind::Sdma,
            Settings {
                archs: vec![arch],
                ..Settings::default()
            },
        );
        bench.write(DATA, &(0..32).collect::<Vec<_>>());
        let target = DATA + 0x1000;
        // Eight-byte elements: 2 x 2 x 2 from (1, 1, 0) of a 4 x 4 x 2 box, packed tightly.
        bench.submit_dma(&[
            3 << 29 | 0x401,
            DATA as u32,
            0,
            0x1_0001,
            3 << pitch_shift,
            15,
        ]);
        bench.submit_dma(&[target as u32, 0, 0, 1 << pitch_shift, 3, 0x1_0001, 1]);
        bench.run();
        let copied: Vec<_> = (0..9).map(|index| bench.read(target + 8 * index)).collect();
        assert_eq!(copied, [5, 6, 9, 10, 21, 22, 25, 26, 0]);
    }
}

#[test]
fn an_access_may_span_two_buffers() {
    let mut bench = Bench::sdma();
    bench.add_buffer(END, 4096, GPU, true);
    bench.write(DATA, &[1, 2]);
    bench.submit_dma(&copy(DATA, END - 8, 16));
    bench.submit_dma(&copy(END - 8, DATA + 16, 16));
    bench.run();
    assert_eq!(
        [END, DATA + 16, DATA + 24].map(|address| bench.read(address)),
        [2, 1, 2]
    );
}

#[test]
fn memory_faults_unless_it_is_mapped_to_this_gpu_and_allows_the_access() {
    let revocations: [fn(&mut Bench); 4] = [
        |bench| bench.device.set_mapped(END, GPU, false).unwrap(),
        |bench| bench.device.free(END).unwrap(),
        |bench| {
            bench.device.free(END).unwrap();
            bench.add_buffer(END, 4096, OTHER_GPU, true);
        },
        |bench| {
            bench.device.free(END).unwrap();
            bench.add_buffer(END, 4096, GPU, false);
            bench.submit_dma(&copy(END, DATA, 8));
            bench.run();
        },
    ];
    for revoke in revocations {
        let mut bench = Bench::sdma();
        bench.add_buffer(END, 4096, GPU, true);
        bench.submit_dma(&copy(DATA, END, 8));
        bench.run();
        revoke(&mut bench);
        bench.submit_dma(&copy(DATA, END, 8));
        assert!(bench.fault().ends_with("bad address 0x200000"));
    }
}

#[test]
fn an_unknown_or_cut_dma_command_is_an_error() {
    for (words, expected) in [
        ([0x63, 0], "unknown command 0x00000063"),
        ([1, 0], "inside the command"),
    ] {
        let mut bench = Bench::sdma();
        bench.submit_dma(&words);
        assert!(bench.fault().ends_with(expected));
    }
}

#[test]
fn device_memory_is_finite_and_comes_back_zeroed() {
    let mut bench = Bench::sdma();
    let allocate = |bench: &mut Bench, address| {
        bench.device.allocate(
            OTHER_GPU,
            address,
            arch::VRAM_BYTES / 2 + 4096,
            Backing::Vram,
            true,
        )
    };
    assert_eq!(
        allocate(&mut bench, END - 4096),
        Err(Errno(libc::EADDRINUSE))
    );
    assert_eq!(allocate(&mut bench, END), Ok(()));
    assert_eq!(allocate(&mut bench, 1 << 40), Err(Errno::NO_MEMORY));
    bench.write(END, &[7]);
    bench.device.free(END).unwrap();
    assert_eq!(allocate(&mut bench, END), Ok(()));
    assert_eq!(bench.read(END), 0);
}
