//! A stream of events that survives broken connections.

use std::time::Duration;

use tonic::Streaming;

use crate::{
    ErrorKind, Result, bail,
    channel::Channel,
    protocol::{
        Event, EventType, SubscribeRequest,
        proto::{self, events_client::EventsClient},
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Reconnects from its cursor by itself, for as long as it takes.
pub struct Subscription {
    channel: Channel,
    /// Its cursor follows the events.
    request: SubscribeRequest,
    stream: Option<Streaming<proto::Event>>,
}

impl Subscription {
    pub(crate) async fn open(channel: Channel, request: SubscribeRequest) -> Result<Self> {
        let mut subscription = Self { channel, request, stream: None };
        subscription.receive().await?; // The opening heartbeat gives the first cursor.
        Ok(subscription)
    }

    /// Where to resume after the last event that was returned.
    pub fn cursor(&self) -> &str {
        self.request.cursor.as_deref().unwrap_or_default()
    }

    /// Waits for the next event. It fails only where retrying can't help, as on a cursor that is
    /// too old. Cancelling it loses no event.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let event = self.next_or_heartbeat().await?;
            if event.r#type != EventType::Heartbeat {
                return Ok(event);
            }
        }
    }

    /// Like [`Self::next`], for callers that store their cursor and want it fresh when idle.
    pub async fn next_or_heartbeat(&mut self) -> Result<Event> {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.receive().await {
                Err(error) if error.kind == ErrorKind::Unavailable => self.stream = None,
                result => return result,
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn receive(&mut self) -> Result<Event> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            closed => {
                let request = proto::SubscribeRequest::from(self.request.clone());
                let mut events = EventsClient::new(self.channel.clone());
                closed.insert(events.subscribe(request).await?.into_inner())
            }
        };
        let Some(event) = stream.message().await? else {
            bail!(Unavailable, "the daemon ended the subscription");
        };
        self.request.cursor = Some(event.cursor.clone());
        Ok(event.into())
    }
}
