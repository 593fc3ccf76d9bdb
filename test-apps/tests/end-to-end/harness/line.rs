//! A strict reader of `dispatch[...]` lines, independent of the code that writes them.

const TEMPLATE: &str = "dispatch[{}], gpu-id({}), queue-id({}), queue-index({}), pid({}), tid({}), \
    grd({}), wgr({}), lds({}), scr({}), arch_vgpr({}), accum_vgpr({}), sgpr({}), wave_size({}), \
    sig(0x{}), obj(0x{}), kernel-name(\"{}\"), time({},{},{},{})";

/// The line of a kernel that completed.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub index: u64,
    pub gpu_id: u64,
    pub queue_id: u64,
    pub queue_index: u64,
    pub pid: u64,
    pub tid: u64,
    pub grid: u64,
    pub workgroup: u64,
    pub lds: u64,
    pub scratch: u64,
    pub arch_vgpr: u64,
    pub accum_vgpr: u64,
    pub sgpr: u64,
    pub wave_size: u64,
    pub signal: u64,
    pub object: u64,
    pub name: String,
    pub dispatch: u64,
    pub begin: u64,
    pub end: u64,
    pub complete: u64,
}

impl Line {
    /// The `dispatch[...]` lines of one process's output, by index. Their indices must count from 0
    /// and their times must be in order.
    #[track_caller]
    pub fn all(text: &str) -> Vec<Self> {
        Self::every(1, text)
    }

    /// The same for a program that records only the last of every `stride` kernels.
    #[track_caller]
    pub fn every(stride: u64, text: &str) -> Vec<Self> {
        let lines = text.lines().filter(|line| line.contains("dispatch["));
        let mut lines: Vec<_> = lines.map(Self::parse).collect();
        lines.sort_by_key(|line| line.index);
        for (index, line) in (stride - 1..).step_by(stride as usize).zip(&lines) {
            assert_eq!(line.index, index, "an index is missing or repeated");
            let times = [1, line.dispatch, line.begin, line.end, line.complete];
            assert!(times.is_sorted(), "times out of order: {line:?}");
        }
        lines
    }

    pub fn duration(&self) -> u64 {
        self.end - self.begin
    }

    fn parse(text: &str) -> Self {
        let fields = scan(TEMPLATE, text);
        let decimal = |n: usize| fields[n].parse().unwrap();
        let hex = |n: usize| u64::from_str_radix(fields[n], 16).unwrap();
        Self {
            index: decimal(0),
            gpu_id: decimal(1),
            queue_id: decimal(2),
            queue_index: decimal(3),
            pid: decimal(4),
            tid: decimal(5),
            grid: decimal(6),
            workgroup: decimal(7),
            lds: decimal(8),
            scratch: decimal(9),
            arch_vgpr: decimal(10),
            accum_vgpr: decimal(11),
            sgpr: decimal(12),
            wave_size: decimal(13),
            signal: hex(14),
            object: hex(15),
            name: fields[16].to_owned(),
            dispatch: decimal(17),
            begin: decimal(18),
            end: decimal(19),
            complete: decimal(20),
        }
    }
}

/// What `text` has in place of each `{}` of `template`. The rest must match exactly.
#[track_caller]
pub fn scan<'t>(template: &str, text: &'t str) -> Vec<&'t str> {
    let fields = || {
        let mut literals = template.split("{}");
        let mut rest = text.strip_prefix(literals.next()?)?;
        let mut fields = Vec::new();
        for literal in literals {
            let (field, after) = rest.split_once(literal)?;
            fields.push(field);
            rest = after;
        }
        rest.is_empty().then_some(fields)
    };
    fields().unwrap_or_else(|| panic!("{text:?} does not match {template:?}"))
}
