//! One process's driver: its device, its events and its GPU thread. Used on any thread.
//!
//! As in the kernel, the state lives as long as the process, however often the runtime closes and
//! reopens `/dev/kfd`. A forked child has no share in it, and gets a driver of its own.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::JoinHandle;

use anyhow::{Context, Result};

use crate::arch::GpuIndex;
use crate::device::{self, Device};
use crate::events::Events;
use crate::os::{self, Errno};
use crate::scheduler;
use crate::settings::Settings;

/// The drivers of this process and of the ancestors that it was forked from, oldest first. A child
/// only adds to the chain: it never takes a lock that a thread of its parent may have held.
struct Link {
    driver: Driver,
    next: OnceLock<Box<Link>>,
}

static FIRST: OnceLock<Box<Link>> = OnceLock::new();

fn newest() -> Option<&'static Link> {
    std::iter::successors(FIRST.get(), |link| link.next.get())
        .last()
        .map(Box::as_ref)
}

pub struct Driver {
    pid: u32,
    pub settings: Settings,
    pub events: Events,
    file: Arc<File>,
    file_identity: Option<(u64, u64)>,
    /// The GPU for which each descriptor was last opened. They are all the same file.
    opened: Mutex<BTreeMap<c_int, GpuIndex>>,
    /// The descriptor that libdrm holds for each GPU.
    libdrm_descriptors: Mutex<BTreeMap<u32, c_int>>,
    /// Held while waiting for `device`. A mutex is not fair, and without this the GPU thread would
    /// take the device again before a waiting ioctl had woken.
    turnstile: Mutex<()>,
    device: Mutex<Device>,
    thread: OnceLock<JoinHandle<()>>,
}

impl Driver {
    fn new() -> Result<Self> {
        let settings = Settings::from_env();
        let file = Arc::new(device::create_file()?);
        Ok(Self {
            pid: std::process::id(),
            events: Events::default(),
            file_identity: os::file_identity(file.as_raw_fd()),
            turnstile: Mutex::new(()),
            device: Mutex::new(Device::new(settings.clone(), file.clone())?),
            settings,
            opened: Mutex::default(),
            libdrm_descriptors: Mutex::default(),
            file,
            thread: OnceLock::new(),
        })
    }

    /// This process's driver, started if need be.
    pub fn get_or_start() -> &'static Self {
        let end = match newest() {
            Some(link) if link.driver.pid == std::process::id() => return &link.driver,
            Some(link) => &link.next,
            None => &FIRST,
        };
        let link = end.get_or_init(|| {
            let driver = Self::new().unwrap_or_else(|error| os::refuse(&error));
            Box::new(Link {
                driver,
                next: OnceLock::new(),
            })
        });
        &link.driver
    }

    /// This process's driver, if it has opened a device file.
    pub fn get() -> Option<&'static Self> {
        newest()
            .map(|link| &link.driver)
            .filter(|driver| driver.pid == std::process::id())
    }

    /// Opens a device file of `gpu`.
    pub fn open(&self, gpu: GpuIndex) -> Result<File, Errno> {
        let file = self.file.try_clone()?;
        let mut opened = self.opened.lock().expect("a panic ends the process");
        opened.insert(file.as_raw_fd(), gpu);
        Ok(file)
    }

    /// The same device file of `gpu` each time, unless the program has closed it.
    pub fn libdrm_descriptor(&self, gpu: GpuIndex) -> Result<c_int, Errno> {
        let descriptors = self.libdrm_descriptors.lock();
        let mut descriptors = descriptors.expect("a panic ends the process");
        let fd = descriptors.entry(gpu.0).or_insert(-1);
        if self.gpu_behind(*fd) != Some(gpu) {
            *fd = self.open(gpu)?.into_raw_fd();
        }
        Ok(*fd)
    }

    /// A file that stands for a buffer of the virtual memory API, in this process only.
    pub fn export(&self, handle: u64) -> Result<File, Errno> {
        self.device().virtual_memory.size(handle)?;
        let file = os::memory_file(c"hsaprof-sim-buffer")?;
        let words = [self.pid.into(), handle].map(u64::to_ne_bytes);
        file.write_all_at(words.as_flattened(), 0)?;
        Ok(file)
    }

    /// The handle behind a descriptor from [`Self::export`].
    pub fn exported(&self, fd: c_int) -> Result<u64, Errno> {
        let mut words = [[0; 8]; 2];
        os::read_start(fd, words.as_flattened_mut())?;
        let [pid, handle] = words.map(u64::from_ne_bytes);
        if pid != u64::from(self.pid) {
            return Err(Errno::INVALID);
        }
        Ok(handle)
    }

    /// The GPU behind one of this driver's descriptors. A `dup` of one passes for the first GPU.
    pub fn gpu_behind(&self, fd: c_int) -> Option<GpuIndex> {
        let opened = self.opened.lock().expect("a panic ends the process");
        self.owns(fd)
            .then(|| opened.get(&fd).copied().unwrap_or(GpuIndex(0)))
    }

    /// Whether `fd` is one of this driver's device files. Asking each time spares us from following
    /// every `close` and `dup`.
    pub fn owns(&self, fd: c_int) -> bool {
        os::file_identity(fd).is_some_and(|identity| Some(identity) == self.file_identity)
    }

    /// The GPU that an ioctl names.
    pub fn gpu(&self, id: u32) -> Result<GpuIndex, Errno> {
        GpuIndex::from_id(id, self.settings.gpus).ok_or(Errno::INVALID)
    }

    pub fn device(&self) -> MutexGuard<'_, Device> {
        let _turn = self.turnstile.lock().expect("a panic ends the process");
        self.device.lock().expect("a panic ends the process")
    }

    /// Tells the GPU thread about a new queue, starting it for the first.
    pub fn wake(&'static self) {
        let handle = self.thread.get_or_init(|| {
            os::spawn("hsaprof-sim", || scheduler::run(self))
                .context("cannot start the GPU thread")
                .unwrap_or_else(|error| os::stop(&error))
        });
        handle.thread().unpark();
    }

    /// The CPU time that the GPU thread has used.
    pub fn cpu_ns(&self) -> u64 {
        self.thread.get().map_or(0, os::thread_cpu_ns)
    }
}
