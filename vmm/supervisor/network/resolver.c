/*
 * vmm-resolve: looks up names as any program on the host would. That blocks, and a supervisor can
 * have no threads. It hears only of names that a rule allows.
 */
#include "resolver.h"

#include <arpa/nameser.h>
#include <netdb.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "helper.h"
#include "message.h"

#define MAX_THREADS 32

static sem_t room;

/* The families take turns, so that one which is broken does not use up every attempt. */
static void gather(struct addrinfo *list, struct resolution *found)
{
	struct addrinfo *next[2] = { list, list };

	for (int turn = 0; (next[0] || next[1]) && found->count < ARRAY_LEN(found->addresses);
	     turn = !turn) {
		while (next[turn] && (next[turn]->ai_family != list->ai_family) != turn)
			next[turn] = next[turn]->ai_next;
		if (!next[turn])
			continue;
		found->count +=
			address_from_socket(next[turn]->ai_addr, &found->addresses[found->count]);
		next[turn] = next[turn]->ai_next;
	}
}

static void *answer(void *context)
{
	AUTO_FREE struct resolver_message *message = context;
	struct addrinfo *list;
	int result = getaddrinfo(message->name, NULL,
				 &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &list);

	if (result == 0) {
		gather(list, &message->found);
		freeaddrinfo(list);
	} else {
		message->found.code = result == EAI_NONAME || result == EAI_NODATA ? ns_r_nxdomain
										   : ns_r_servfail;
	}
	message_send(HELPER_CLIENT_FD, message, sizeof(*message), NULL, 0);
	sem_post(&room);
	return NULL;
}

int main(void)
{
	static struct request request;
	struct resolver_message *message;
	pthread_t thread;

	helper_begin(&request);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sem_init(&room, false, MAX_THREADS);
	while ((message = malloc(sizeof(*message))) &&
	       message_receive(HELPER_CLIENT_FD, message, sizeof(*message), NULL, 0) > 0) {
		TEMP_FAILURE_RETRY(sem_wait(&room));
		if (pthread_create(&thread, NULL, answer, message) == 0)
			pthread_detach(thread);
		else
			answer(message);
	}
	_exit(EXIT_SUCCESS);
}
