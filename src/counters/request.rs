//! One dispatch that is to be counted, from its submission to whoever wants its values.

use std::sync::{Arc, OnceLock};

use hsaprof_capture::Dispatch;

use super::Profile;

pub struct Values {
    /// One for each of the profile's names.
    pub outputs: Vec<f64>,
    /// One for each of its hardware events, summed over the samples.
    pub events: Vec<u64>,
}

/// Runs on the writer thread. The dispatch has no times if the GPU gave none.
pub type Callback = Box<dyn Fn(&Dispatch, Result<&Values, &str>) + Send + Sync>;

pub struct Request {
    pub profile: Arc<Profile>,
    pub callback: Option<Callback>,
    outcome: OnceLock<Result<Values, String>>,
}

impl Request {
    pub fn new(profile: Arc<Profile>, callback: Option<Callback>) -> Arc<Self> {
        Arc::new(Self {
            profile,
            callback,
            outcome: OnceLock::new(),
        })
    }

    /// Only the first outcome counts.
    pub fn settle(&self, outcome: Result<Values, String>) {
        let _ = self.outcome.set(outcome);
    }

    pub fn outcome(&self) -> Option<Result<&Values, &str>> {
        self.outcome
            .get()
            .map(|outcome| outcome.as_ref().map_err(String::as_str))
    }

    pub fn deliver(&self, dispatch: Dispatch) {
        if let (Some(callback), Some(outcome)) = (&self.callback, self.outcome()) {
            callback(&dispatch, outcome);
        }
    }

    /// For as long as the kernel takes. The end of its queue settles it too.
    pub fn wait(&self) -> Result<&Values, &str> {
        self.outcome.wait().as_ref().map_err(String::as_str)
    }
}
