//! Gives each distinct module, frame and stack an id, and announces it. It holds only their hashes.

use std::hash::{DefaultHasher, Hash, Hasher};

use hsaprof_capture::stacks::{
    FIRST_ID, Frame, Location, MOST_FRAMES, MOST_FRAMES_IN_STACKS, MOST_STACKS, Module,
    OVER_THE_LIMIT, Stack, UNREADABLE,
};
use rustc_hash::FxHashMap;

use super::modules::Loaded;
use super::native::NativeFrame;
use crate::record::recorder::Recorder;

pub enum Walked {
    /// With the place on the thread's stack of the interpreter's call that runs it.
    Python(Location, usize),
    Native(NativeFrame),
}

impl Walked {
    pub fn stack_address(&self) -> usize {
        match self {
            Self::Python(_, address) => *address,
            Self::Native(frame) => frame.stack_address,
        }
    }
}

pub struct Table {
    recorder: &'static Recorder,
    modules: FxHashMap<u64, u32>,
    frames: FxHashMap<u64, u32>,
    stacks: FxHashMap<u64, u32>,
    frames_in_stacks: usize,
    /// The ids of native frames by their address, which hold for one epoch of the libraries.
    by_address: FxHashMap<usize, u32>,
    /// The same for modules, by their bias.
    by_bias: FxHashMap<usize, u32>,
    epoch: u64,
}

fn hash_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Table {
    pub fn new(recorder: &'static Recorder) -> Self {
        Self {
            recorder,
            modules: FxHashMap::default(),
            frames: FxHashMap::default(),
            stacks: FxHashMap::default(),
            frames_in_stacks: 0,
            by_address: FxHashMap::default(),
            by_bias: FxHashMap::default(),
            epoch: 0,
        }
    }

    /// `frames` has the innermost first.
    pub fn id(&mut self, frames: Vec<Walked>, is_cut: bool, epoch: u64) -> u32 {
        if frames.is_empty() {
            return if is_cut { UNREADABLE } else { 0 };
        }
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.by_address.clear();
            self.by_bias.clear();
        }
        let frame_ids = frames.into_iter().rev().map(|frame| match frame {
            Walked::Python(location, _) => self.frame_id(Frame {
                location: Some(location),
                ..Frame::default()
            }),
            Walked::Native(frame) => self.native_frame_id(frame.address),
        });
        let Some(frame_ids) = frame_ids.collect() else {
            return OVER_THE_LIMIT;
        };
        let stack = Stack {
            id: 0,
            frame_ids,
            is_cut,
        };
        let key = hash_of(&stack);
        if let Some(&id) = self.stacks.get(&key) {
            return id;
        } else if self.is_full() {
            return OVER_THE_LIMIT;
        }
        self.frames_in_stacks += stack.frame_ids.len();
        let id = FIRST_ID + self.stacks.len() as u32;
        self.stacks.insert(key, id);
        self.recorder.announce(Stack { id, ..stack }.into());
        id
    }

    fn is_full(&self) -> bool {
        self.stacks.len() >= MOST_STACKS || self.frames_in_stacks >= MOST_FRAMES_IN_STACKS
    }

    /// `None` past the limit.
    fn frame_id(&mut self, frame: Frame) -> Option<u32> {
        let key = hash_of(&frame);
        if let Some(&id) = self.frames.get(&key) {
            return Some(id);
        } else if self.frames.len() >= MOST_FRAMES || self.is_full() {
            return None;
        }
        let id = self.frames.len() as u32 + 1;
        self.frames.insert(key, id);
        self.recorder.announce(Frame { id, ..frame }.into());
        Some(id)
    }

    fn native_frame_id(&mut self, address: usize) -> Option<u32> {
        if let Some(&id) = self.by_address.get(&address) {
            return Some(id);
        }
        // Code that was made as the program ran is in no module.
        let mut frame = Frame::default();
        if let Some(loaded) = Loaded::around(address) {
            frame.module_id = self.module_id(loaded)?;
            frame.address = address.wrapping_sub(loaded.bias) as u64;
        }
        let id = self.frame_id(frame)?;
        // Frames of generated code have one id, however many addresses a compiler gives them.
        if self.by_address.len() < MOST_FRAMES {
            self.by_address.insert(address, id);
        }
        Some(id)
    }

    fn module_id(&mut self, loaded: Loaded) -> Option<u32> {
        if let Some(&id) = self.by_bias.get(&loaded.bias) {
            return Some(id);
        }
        let module = loaded.record();
        let key = hash_of(&module);
        if !self.modules.contains_key(&key) && self.modules.len() >= MOST_FRAMES {
            return None;
        }
        let next_id = self.modules.len() as u32 + 1;
        let id = *self.modules.entry(key).or_insert_with(|| {
            self.recorder.announce(
                Module {
                    id: next_id,
                    ..module
                }
                .into(),
            );
            next_id
        });
        self.by_bias.insert(loaded.bias, id);
        Some(id)
    }
}
