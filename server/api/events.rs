//! `tabledock.v1.Events`.

use std::sync::Arc;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use tabledock::{
    Result,
    protocol::{Event, SubscribeRequest, proto},
};
use tonic::{Request, Response, Status};

use super::{Replies, caller};
use crate::engine::{Caller, Engine, Subscription};

pub struct Events {
    pub engine: Arc<Engine>,
}

pub async fn subscribe(
    engine: &Arc<Engine>,
    caller: &Caller,
    request: SubscribeRequest,
) -> Result<impl Stream<Item = Result<Event>> + use<>> {
    let subscription = Subscription::open(engine, caller, request).await?;
    Ok(stream::try_unfold(subscription, async |mut subscription| {
        Ok(Some((subscription.next().await?, subscription)))
    }))
}

#[tonic::async_trait]
impl proto::events_server::Events for Events {
    type SubscribeStream = Replies<proto::Event>;

    async fn subscribe(
        &self,
        request: Request<proto::SubscribeRequest>,
    ) -> Result<Response<Self::SubscribeStream>, Status> {
        let events =
            subscribe(&self.engine, &caller(&request)?, request.into_inner().try_into()?).await?;
        Ok(Response::new(events.map_ok(Into::into).err_into().boxed()))
    }
}
