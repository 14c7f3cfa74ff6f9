"""User accounts."""

import re
from typing import Annotated

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from pydantic import AfterValidator, Field, StringConstraints

from console import passwords
from deployments.administration.kind import Kind, Values, fields_of
from deployments.administration.workspaces import user_named
from deployments.errors import Conflict, Refused
from deployments.spec.fields import Section


def _check_name(name: str) -> str:
    # As the sign-in form spells it. Dots alone would not survive in an address.
    name = User.normalize_username(name)
    if not re.fullmatch(r"[\w.@+-]{1,150}", name) or not name.strip("."):
        raise ValueError("Use up to 150 letters, digits and @ . + - _, with no space.")
    return name


class ShownUser(Section):
    name: Annotated[str, AfterValidator(_check_name)] = Field(description="What they sign in as.")
    administrator: bool = Field(False, description="May do everything, in every workspace.")
    active: bool = Field(True, description="Otherwise their sign-in and API tokens stop working.")


class UserSettings(ShownUser):
    password: Annotated[str, StringConstraints(strip_whitespace=False, max_length=1024)] | None = (
        Field(None, description="A new account needs one. Setting it signs them out everywhere.")
    )


class Users(Kind[User, User, UserSettings]):
    noun, settings, shown = "user", UserSettings, ShownUser

    def rows(self) -> QuerySet[User]:
        return User.objects.order_by("username")

    def find(self, name: str) -> User | None:
        return user_named(name)

    def values(self, row: User) -> Values:
        return {"name": row.username, "administrator": row.is_superuser, "active": row.is_active}

    def create(self, document: object) -> User:
        """Here and in `change`, the password is hashed once the lock is let go, as that is slow."""
        if (password := self._parse(fields_of(document)).password) is None:
            raise Refused.field("password", "Give a first password. They can change it later.")
        user = super().create(document)
        user.set_password(password)
        user.save(update_fields=["password"])
        return user

    def change(self, row: User, patch: object) -> User:
        user = super().change(row, patch)
        if (password := self._parse(self.values(user) | fields_of(patch)).password) is not None:
            passwords.set_password(user, password)
        return user

    def _parse(self, document: Values) -> UserSettings:
        settings = super()._parse(document)
        try:
            if settings.password is not None:
                validate_password(settings.password, User(username=settings.name))
        except ValidationError as weak:
            raise Refused({"password": weak.messages}) from None
        return settings

    def _new(self, settings: UserSettings) -> User:
        user = User(username=settings.name)
        user.set_unusable_password()
        return user

    def _store(self, row: User, settings: UserSettings) -> None:
        if not (settings.administrator and settings.active):
            _require_another_administrator(row)
        row.is_superuser, row.is_active = settings.administrator, settings.active
        row.save(update_fields=["is_superuser", "is_active"] if row.pk else None)

    def _remove(self, row: User) -> None:
        _require_another_administrator(row)
        row.delete()


def _require_another_administrator(user: User) -> None:
    if list(User.objects.filter(is_superuser=True, is_active=True)[:2]) == [user]:
        raise Conflict(f"{user} is the last active administrator. Make someone else one first.")
