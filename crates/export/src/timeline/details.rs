//! What a viewer shows about a slice.

use super::{Item, Timeline};

pub(crate) enum Detail<'a> {
    Number(u64),
    Text(&'a str),
}

impl<'a> Timeline<'a> {
    pub(crate) fn name(&self, item: Item) -> &'a str {
        let process = self.process;
        &process.strings[match item {
            Item::Dispatch(it) => self.options.name_of(process, &process.dispatches[it]),
            Item::Region(it) => process.regions[it].title(),
            Item::Copy(it) => process.copies[it].name,
            Item::Allocation(it) => return process.allocations[it].kind.name(),
        }]
    }

    pub(crate) fn category(&self, item: Item) -> &'a str {
        match item {
            Item::Dispatch(_) => "KERNEL_DISPATCH",
            Item::Region(it) => &self.process.strings[self.process.regions[it].category],
            Item::Copy(_) => "MEMORY_COPY",
            Item::Allocation(_) => "MEMORY_ALLOCATION",
        }
    }

    /// Only what the input has.
    pub(crate) fn details(&self, item: Item, mut add: impl FnMut(&'static str, Detail<'a>)) {
        let process = self.process;
        let known = |value: u64| (value != 0).then_some(value);
        let mut numbers = |numbers: &[(&'static str, Option<u64>)]| {
            for &(key, value) in numbers {
                value.inspect(|&value| add(key, Detail::Number(value)));
            }
        };
        let (key, text) = match item {
            Item::Dispatch(it) => {
                let (it, kernel) = (
                    &process.dispatches[it],
                    process.kernel(&process.dispatches[it]),
                );
                let start_ns = it.span.unwrap_or_default().start_ns;
                numbers(&[
                    ("dispatch_id", Some(it.id)),
                    ("correlation_id", known(it.correlation_id)),
                    ("tid", known(it.thread_id.into())),
                    ("stream", it.stream_id),
                    (
                        "queued_ns",
                        known(it.submit_ns).and_then(|it| start_ns.checked_sub(it)),
                    ),
                    ("grid_size", known(it.grid_items())),
                    ("workgroup_size", known(it.workgroup_items())),
                    ("lds_bytes", it.lds_size.map(u64::from)),
                    ("scratch_bytes", it.scratch_size.map(u64::from)),
                    ("arch_vgprs", kernel.arch_vgprs.map(u64::from)),
                    ("accum_vgprs", kernel.accum_vgprs.map(u64::from)),
                    ("sgprs", kernel.sgprs.map(u64::from)),
                ]);
                match self.options.name_of(process, it) == kernel.name {
                    true => ("range", &process.strings[it.label]),
                    false => ("kernel", &process.strings[kernel.name]),
                }
            }
            Item::Region(it) => {
                let it = &process.regions[it];
                numbers(&[("correlation_id", known(it.correlation_id))]);
                ("arguments", &process.strings[it.arguments])
            }
            Item::Copy(it) => {
                let it = &process.copies[it];
                return numbers(&[
                    ("bytes", it.bytes),
                    ("correlation_id", known(it.correlation_id)),
                    ("tid", known(it.thread_id.into())),
                    ("stream", it.stream_id),
                ]);
            }
            Item::Allocation(it) => {
                let it = &process.allocations[it];
                numbers(&[
                    ("bytes", Some(it.bytes)),
                    ("address", known(it.address)),
                    ("correlation_id", known(it.correlation_id)),
                ]);
                ("level", it.level.name())
            }
        };
        if !text.is_empty() {
            add(key, Detail::Text(text));
        }
    }
}
