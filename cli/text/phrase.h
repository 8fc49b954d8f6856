/* A few sentences, which a function can return. */
#pragma once

struct phrase {
	char text[768];
};
