//! The connection to a Temporal service, and the reading of histories, which needs no worker.

use std::time::Duration;

use dizgin::Env;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Connection, ConnectionOptions};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::enums::v1::{HistoryEventFilterType, TaskQueueType};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest, GetWorkflowExecutionHistoryRequest,
};

use crate::Error;

/// One history of a workflow. With an empty `run_id`, its latest.
pub(crate) type Execution = WorkflowExecution;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) connection: Connection,
    pub(crate) namespace: String,
}

/// Which events of a history to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Events {
    /// Those that it has now.
    SoFar,
    /// Those, and each new one until it closes.
    AsTheyCome,
    /// The one that closes it.
    Last,
}

/// A place in a history.
pub(crate) struct Cursor {
    /// The request for the next events, unless there are none.
    request: Option<GetWorkflowExecutionHistoryRequest>,
}

impl Server {
    pub(crate) async fn connect(address: &str, env: &Env) -> Result<Self, Error> {
        let mut profile = load_client_config_profile(
            LoadClientConfigProfileOptions::default(),
            Some(&env.all()),
        )?;
        profile.address = Some(address.into());
        let namespace = profile.namespace.clone().unwrap_or_else(|| "default".into());
        let mut options = ConnectionOptions::try_from(profile)?;
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        let connection = Connection::connect(options)
            .await
            .map_err(|error| Error::unreachable(address, &error))?;
        let server = Self { connection, namespace };
        server.check_namespace().await?;
        Ok(server)
    }

    /// Otherwise a wrong namespace would look like a missing run, or a worker that gets no work.
    async fn check_namespace(&self) -> Result<(), Error> {
        let namespace = self.namespace.clone();
        let request = DescribeNamespaceRequest { namespace, ..Default::default() };
        match self.service().describe_namespace(request.into_request()).await.map_err(Error::from) {
            Err(error) if error.is_not_found() => {
                Err(Error::Settings(format!("the server has no namespace `{}`", self.namespace)))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn service(&self) -> impl WorkflowService + use<> {
        self.connection.clone()
    }

    /// When a worker last asked a task queue for work, by the server's clock.
    pub(crate) async fn last_poll(&self, name: String) -> Result<Option<(i64, i32)>, Error> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name, ..TaskQueue::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..DescribeTaskQueueRequest::default()
        };
        let queue = self.service().describe_task_queue(request.into_request()).await?.into_inner();
        let times = queue.pollers.into_iter().filter_map(|poller| poller.last_access_time);
        Ok(times.map(|time| (time.seconds, time.nanos)).max())
    }

    pub(crate) fn history(&self, execution: &Execution, events: Events) -> Cursor {
        let filter = match events {
            Events::Last => HistoryEventFilterType::CloseEvent,
            Events::SoFar | Events::AsTheyCome => HistoryEventFilterType::AllEvent,
        };
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace.clone(),
            execution: Some(execution.clone()),
            wait_new_event: events != Events::SoFar,
            history_event_filter_type: filter.into(),
            ..GetWorkflowExecutionHistoryRequest::default()
        };
        Cursor { request: Some(request) }
    }

    /// The next events, or none at the end. After an error the cursor is where it was.
    pub(crate) async fn read(&self, cursor: &mut Cursor) -> Result<Option<Vec<Attributes>>, Error> {
        let Some(request) = &mut cursor.request else { return Ok(None) };
        let mut service = self.service();
        let page = service.get_workflow_execution_history(request.clone().into_request()).await?;
        let page = page.into_inner();
        request.next_page_token = page.next_page_token;
        cursor.request.take_if(|request| request.next_page_token.is_empty());
        let events = page.history.into_iter().flat_map(|history| history.events);
        Ok(Some(events.filter_map(|event| event.attributes).collect()))
    }
}
