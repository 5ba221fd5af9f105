from mail import mail  # noqa: F401 (a fixture)
from receivers import receiver  # noqa: F401 (a fixture)
