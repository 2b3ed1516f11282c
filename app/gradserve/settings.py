"""Settings, read from GRADSERVE_* environment variables."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from gradserve.errors import Invalid


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRADSERVE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("gradserve-data")
    database_url: SecretStr | None = None
    storage_url: str | None = None
    import_url: str | None = None
    dask_scheduler: str | None = None
    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    keyless_hosts: str = ""
    lease_seconds: float = Field(15, ge=1, le=86_400)
    job_seconds: float = Field(6 * 3600, gt=0)
    silence_seconds: float = Field(60, gt=0)
    grace_seconds: float = Field(30, ge=0)
    max_upload_bytes: int = Field(10 * 1024**3, gt=0)
    max_queued: int = Field(10_000, gt=0)

    @property
    def keyless_host_names(self) -> list[str]:
        return self.keyless_hosts.lower().replace(",", " ").split()


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"GRADSERVE_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise Invalid("bad_setting", " ".join(faults)) from None
