"""Every webhook format, by the name that a hook's `format` setting gives it."""

from dagcue.core.hooks import (
    airbyte,
    any_json,
    cloudevents,
    dbt,
    eventgrid,
    fivetran,
    github,
    openlineage,
    pubsub,
    s3,
    sns,
    standard_webhooks,
)

FORMATS = {
    "standard-webhooks": standard_webhooks.FORMAT,
    "cloudevents": cloudevents.FORMAT,
    "github": github.FORMAT,
    "dbt": dbt.FORMAT,
    "fivetran": fivetran.FORMAT,
    "airbyte": airbyte.FORMAT,
    "s3": s3.FORMAT,
    "sns": sns.FORMAT,
    "pubsub": pubsub.FORMAT,
    "eventgrid": eventgrid.FORMAT,
    "openlineage": openlineage.FORMAT,
    "json": any_json.FORMAT,
}
