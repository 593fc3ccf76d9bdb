//! What we need to know of each of HIP's functions. `runtime_table.txt` has a line for each slot, and
//! its head tells how it is made.

/// Arguments are counted in words: six in registers, then those on the stack.
type Word = u8;

pub const RUNTIME: &str = include_str!("runtime_table.txt");
/// The later slots register code. A large program calls them by the ten thousand as it loads, before
/// the runtime has started and anything can be written.
pub const COMPILER: &str = "__hipPopCallConfiguration\n__hipPushCallConfiguration stream=5";

#[derive(Clone, Copy, Default)]
pub struct Signature {
    pub name: &'static str,
    pub stack_words: u8,
    pub stream: Stream,
    pub is_per_thread: bool,
    pub graph: Option<Word>,
    /// The bytes are this word, times the word `rows`, times `scale`.
    pub bytes: Option<Word>,
    pub rows: Option<Word>,
    pub scale: u8,
    pub has_status: bool,
    pub action: Action,
    pub role: Role,
}

#[derive(Clone, Copy, Default)]
pub enum Stream {
    #[default]
    None,
    /// It takes no stream, and works on the default one.
    Default,
    In(Word),
    /// The word points to a launch configuration.
    InConfiguration(Word),
}

#[derive(Clone, Copy, Default)]
pub enum Action {
    #[default]
    None,
    LaunchesGraph,
    /// These two take the handle first.
    DestroysGraph,
    DestroysStream,
}

/// What a function means to stacks and collectives.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    None,
    /// The word is the address of the kernel's stub on the host.
    LaunchesStub(Word),
    /// The word is a `hipFunction_t`.
    LaunchesFunction(Word),
    BeginsCapture,
    /// It takes the stream, and the place for the graph.
    EndsCapture,
    /// These two take the place for the new graph, and the graph.
    Instantiates,
    Clones,
    /// It takes a graph that is not executable.
    DropsGraph,
    /// The GPU may stand idle while it runs.
    MayWait,
}

impl Role {
    fn of(name: &str) -> Self {
        let has = |part| name.contains(part);
        match name {
            "hipLaunchKernel" | "hipExtLaunchKernel" | "hipLaunchCooperativeKernel" => {
                Self::LaunchesStub(0)
            }
            "hipLaunchKernelExC" => Self::LaunchesStub(1),
            "hipModuleLaunchKernel"
            | "hipExtModuleLaunchKernel"
            | "hipHccModuleLaunchKernel"
            | "hipModuleLaunchCooperativeKernel" => Self::LaunchesFunction(0),
            "hipDrvLaunchKernelEx" => Self::LaunchesFunction(1),
            "hipStreamBeginCapture" | "hipStreamBeginCaptureToGraph" => Self::BeginsCapture,
            "hipStreamEndCapture" => Self::EndsCapture,
            "hipGraphClone" => Self::Clones,
            "hipGraphDestroy" => Self::DropsGraph,
            _ if has("hipGraphInstantiate") => Self::Instantiates,
            _ if has("Graph") => Self::None,
            _ if ["Synchronize", "Memcpy", "Malloc", "Free", "ModuleLoad"]
                .into_iter()
                .any(has) =>
            {
                Self::MayWait
            }
            _ => Self::None,
        }
    }
}

/// In the order of the slots.
pub fn parse(table: &'static str) -> impl Iterator<Item = Signature> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(parse_line)
}

fn parse_line(line: &'static str) -> Signature {
    let mut words = line.split(' ');
    let name = words.next().unwrap_or_default();
    let mut signature = Signature {
        name,
        is_per_thread: name.ends_with("_spt"),
        scale: 1,
        has_status: true,
        role: Role::of(name.trim_end_matches("_spt")),
        action: match name.trim_end_matches("_spt") {
            "hipGraphLaunch" => Action::LaunchesGraph,
            // Without one of its nodes, the others have new numbers. So it counts as another graph.
            "hipGraphExecDestroy" | "hipGraphNodeSetEnabled" => Action::DestroysGraph,
            "hipStreamDestroy" => Action::DestroysStream,
            _ => Action::None,
        },
        ..Signature::default()
    };
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or((word, "0"));
        let value = value.parse().expect("the table's values are small numbers");
        match key {
            "stack" => signature.stack_words = value,
            "stream" => signature.stream = Stream::In(value),
            "configuration" => signature.stream = Stream::InConfiguration(value),
            "default-stream" => signature.stream = Stream::Default,
            "graph" => signature.graph = Some(value),
            "bytes" => signature.bytes = Some(value),
            "rows" => signature.rows = Some(value),
            "scale" => signature.scale = value,
            "no-status" => signature.has_status = false,
            _ => panic!("{name} has the unknown key {key}"),
        }
    }
    signature
}
